"""Looking into query plans."""

FORCE_PARALLEL = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0
"""


def plan_of(session, query, analyze=True):
    [[[explained]]] = session.execute(f"EXPLAIN (FORMAT JSON, VERBOSE, ANALYZE {analyze}) {query}")
    return explained["Plan"]


def nodes_of(plan, kind):
    """`kind` is a node type, or the name of a custom scan."""
    own = [plan] if kind in (plan["Node Type"], plan.get("Custom Plan Provider")) else []
    return own + [node for child in plan.get("Plans", []) for node in nodes_of(child, kind)]

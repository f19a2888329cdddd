/*
 * The output plugin. Its callbacks see the catalog as it was at each change, so a new definition
 * goes into the spool at exactly its place.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "replication/logical.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/mirror/decoder.h"
#include "pg/mirror/local_table.h"
#include "pg/mirror/session.h"

PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

/* A follower, with its source as of the change that is being decoded. */
typedef struct Feed
{
	Follower *follower;
	MemoryContext memory; /* of the next two */
	Definition *definition;
	char *text;
	bool is_stale;
	Oid rewritten_into;
} Feed;

typedef struct Route
{
	Feed *feed;
	AttributeMap *map; /* NULL until it is needed */
} Route;

typedef struct TableRoutes
{
	Oid table;
	List *routes;
} TableRoutes;

static struct
{
	MemoryContext memory; /* NULL unless this process decodes for mirrors */
	MemoryContext route_memory;
	MemoryContext change_memory;
	List *feeds;
	HTAB *tables;
	bool has_stale_feed;
	List *written_tables; /* by this transaction while no mirror had them, if it has DDL */
	TimestampTz last_commit_time;
} decoder;

static List *
routes_of(Oid table)
{
	TableRoutes *entry = hash_search(decoder.tables, &table, HASH_FIND, NULL);

	return entry != NULL ? entry->routes : NIL;
}

static void
build_routes(void)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder.route_memory);
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(TableRoutes), .hcxt = decoder.route_memory};
	ListCell *cell;
	ListCell *inner;

	decoder.tables = NULL;
	MemoryContextReset(decoder.route_memory);
	decoder.tables =
		hash_create("hudi_fdw routes", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, decoder.feeds)
	{
		Feed *feed = lfirst(cell);

		foreach(inner, feed->definition->problem == NULL ? feed->definition->parts : NIL)
		{
			bool is_known;
			TableRoutes *entry = hash_search(decoder.tables, &((SourcePart *) lfirst(inner))->id,
											 HASH_ENTER, &is_known);
			Route *route = palloc0(sizeof(Route));

			route->feed = feed;
			entry->routes = lappend(is_known ? entry->routes : NIL, route);
		}
	}
	MemoryContextSwitchTo(caller);
}

static void
on_invalidation(Datum unused, Oid table)
{
	ListCell *cell;

	if (decoder.tables == NULL)
		return;
	foreach(cell, OidIsValid(table) ? routes_of(table) : decoder.feeds)
	{
		Feed *feed = OidIsValid(table) ? ((Route *) lfirst(cell))->feed : lfirst(cell);

		feed->is_stale = decoder.has_stale_feed = true;
	}
}

static void
keep_definition(Feed *feed, const char *text)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->memory);

	MemoryContextReset(feed->memory);
	feed->text = pstrdup(text);
	feed->definition = definition_parse(text);
	MemoryContextSwitchTo(caller);
}

static MemoryContext
new_memory(void)
{
	return AllocSetContextCreate(decoder.memory, "hudi_fdw decoder", ALLOCSET_SMALL_SIZES);
}

/*
 * The setting keeps replication roles from loading any library as a plugin. This one is preloaded,
 * and names itself only within its own workers.
 */
static void
approve_plugin(void)
{
	session_override_if_known("output_plugin_libraries", OUTPUT_PLUGIN);
}

void
decoder_begin(List *followers)
{
	static bool is_registered;
	ListCell *cell;

	if (!is_registered)
		CacheRegisterRelcacheCallback(on_invalidation, (Datum) 0);
	is_registered = true;
	approve_plugin();
	decoder.memory = CurrentMemoryContext;
	decoder.route_memory = new_memory();
	decoder.change_memory = new_memory();
	foreach(cell, followers)
	{
		Feed *feed = palloc(sizeof(Feed));

		*feed = (Feed){.follower = lfirst(cell), .memory = new_memory()};
		keep_definition(feed, feed->follower->mirror->definition);
		decoder.feeds = lappend(decoder.feeds, feed);
	}
	build_routes();
}

void
decoder_end(void)
{
	memset(&decoder, 0, sizeof(decoder));
}

TimestampTz
decoder_last_commit_time(void)
{
	return decoder.last_commit_time;
}

/* A table's row type is written once, with the table. */
static bool
is_created_by(const ReorderBufferTXN *transaction, Oid table)
{
	HeapTuple type = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(get_rel_type_id(table)));
	TransactionId creator =
		type != NULL ? HeapTupleHeaderGetRawXmin(type->t_data) : InvalidTransactionId;
	bool is_own = creator == transaction->xid;
	dlist_iter at;

	dlist_foreach(at, unconstify(dlist_head *, &transaction->subtxns))
		is_own |= dlist_container(ReorderBufferTXN, node, at.cur)->xid == creator;
	return is_own;
}

static void
complete_parts(Definition *now, const Definition *earlier, const ReorderBufferTXN *transaction)
{
	ListCell *cell;

	foreach(cell, now->parts)
	{
		SourcePart *part = lfirst(cell);
		const SourcePart *was = definition_part(earlier, part->id);

		part->bound = was != NULL ? was->bound : NULL;
		part->began_empty = was != NULL ? was->began_empty
										: is_created_by(transaction, part->id) &&
											  !list_member_oid(decoder.written_tables, part->id);
	}
}

static void
announce(Feed *feed, const Definition *definition, const ReorderBufferTXN *transaction)
{
	const char *text = definition_format(definition);

	follower_add(feed->follower, transaction->final_lsn, MESSAGE_DEFINITION, text, strlen(text));
	keep_definition(feed, text);
	build_routes();
}

static void
refresh_feed(Feed *feed, const ReorderBufferTXN *transaction)
{
	Definition *now = local_table_describe(feed->definition->id);

	if (now == NULL)
	{
		announce(feed, definition_gone(feed->definition, "it has been dropped"), transaction);
		return;
	}
	definition_inherit(now, feed->definition);
	complete_parts(now, feed->definition, transaction);
	if (strcmp(definition_format(now), feed->text) == 0)
		return;
	local_table_add_bounds(now);
	announce(feed, now, transaction);
}

/* Caches are also invalidated for other reasons, but a definition changes only by DDL. */
static void
refresh_feeds(const ReorderBufferTXN *transaction)
{
	ListCell *cell;

	if (!decoder.has_stale_feed || !rbtxn_has_catalog_changes(transaction))
		return;
	decoder.has_stale_feed = false;
	foreach(cell, decoder.feeds)
	{
		Feed *feed = lfirst(cell);

		if (!feed->is_stale || feed->definition->problem != NULL)
			continue;
		feed->is_stale = !follower_lacks(feed->follower, transaction->final_lsn);
		if (feed->is_stale)
			decoder.has_stale_feed = true;
		else
			refresh_feed(feed, transaction);
	}
}

static void
add_tuple(StringInfo block, char marker, Relation table, const AttributeMap *map, HeapTuple tuple)
{
	static Datum values[MaxHeapAttributeNumber];
	static bool nulls[MaxHeapAttributeNumber];

	if (tuple == NULL)
		return;
	heap_deform_tuple(tuple, RelationGetDescr(table), values, nulls);
	tuple_add(block, marker, RelationGetDescr(table), map, values, nulls, true);
}

static void
spool_change(Route *route, const ReorderBufferTXN *transaction, Relation table,
			 const ReorderBufferChange *change)
{
	Follower *follower = route->feed->follower;

	if (route->map == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(decoder.route_memory);

		route->map = attribute_map_create(RelationGetDescr(table),
										  definition_mirrored_columns(route->feed->definition));
		MemoryContextSwitchTo(caller);
	}

	StringInfo block = follower_block(follower, transaction->final_lsn);
	int start =
		message_begin(block, change->action == REORDER_BUFFER_CHANGE_INSERT   ? MESSAGE_INSERT
							 : change->action == REORDER_BUFFER_CHANGE_UPDATE ? MESSAGE_UPDATE
																			  : MESSAGE_DELETE);

	add_tuple(block, TUPLE_OLD, table, route->map, decoded_tuple(change->data.tp.oldtuple));
	add_tuple(block, TUPLE_NEW, table, route->map, decoded_tuple(change->data.tp.newtuple));
	message_end(block, start);
	spool_settle(follower->spool);
}

/* ALTER TABLE is inserting every row into a new heap, which will take the old one's place. */
static void
follow_rewrite(const ReorderBufferTXN *transaction, Relation new_heap)
{
	List *feeds = NIL;
	ListCell *cell;

	foreach(cell, routes_of(new_heap->rd_rel->relrewrite))
	{
		Feed *feed = ((Route *) lfirst(cell))->feed;

		if (feed->rewritten_into != RelationGetRelid(new_heap) &&
			follower_lacks(feed->follower, transaction->final_lsn))
			feeds = lappend(feeds, feed);
	}
	foreach(cell, feeds)
	{
		Feed *feed = lfirst(cell);
		Definition refused = *feed->definition;

		feed->rewritten_into = RelationGetRelid(new_heap);
		refused.problem = "ALTER TABLE has rewritten its partitions";
		if (definition_is_partitioned(feed->definition))
			announce(feed, &refused, transaction);
		else
			follower_add(feed->follower, transaction->final_lsn, MESSAGE_TRUNCATE, NULL, 0);
	}
}

static void
note_written(Oid table)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder.memory);

	decoder.written_tables = list_append_unique_oid(decoder.written_tables, table);
	MemoryContextSwitchTo(caller);
}

static void
leave_callback(MemoryContext caller)
{
	MemoryContextSwitchTo(caller);
	MemoryContextReset(decoder.change_memory);
}

static void
on_change(LogicalDecodingContext *context, ReorderBufferTXN *transaction, Relation table,
		  ReorderBufferChange *change)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder.change_memory);
	Oid rewritten = table->rd_rel->relrewrite;
	Oid id = OidIsValid(rewritten) ? rewritten : RelationGetRelid(table);
	ListCell *cell;

	if (OidIsValid(rewritten))
		follow_rewrite(transaction, table);
	refresh_feeds(transaction);
	if (rbtxn_has_catalog_changes(transaction))
		note_written(id);
	foreach(cell, routes_of(id))
		if (follower_lacks(((Route *) lfirst(cell))->feed->follower, transaction->final_lsn))
			spool_change(lfirst(cell), transaction, table, change);
	leave_callback(caller);
}

static bool
is_among(Oid table, Relation *tables, int count)
{
	for (int i = 0; i < count; i++)
		if (RelationGetRelid(tables[i]) == table)
			return true;
	return false;
}

static void
on_truncate(LogicalDecodingContext *context, ReorderBufferTXN *transaction, int count,
			Relation *tables, ReorderBufferChange *change)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder.change_memory);
	ListCell *cell;

	refresh_feeds(transaction);
	for (int i = 0; i < count; i++)
	{
		Oid id = RelationGetRelid(tables[i]);

		foreach(cell, routes_of(id))
		{
			const Feed *feed = ((Route *) lfirst(cell))->feed;

			if (!follower_lacks(feed->follower, transaction->final_lsn))
				continue;
			if (id == feed->definition->id)
				follower_add(feed->follower, transaction->final_lsn, MESSAGE_TRUNCATE, NULL, 0);
			else if (!is_among(feed->definition->id, tables, count))
				follower_add(feed->follower, transaction->final_lsn, MESSAGE_PART_EMPTIED, &id,
							 sizeof(id));
		}
	}
	leave_callback(caller);
}

static void
on_begin(LogicalDecodingContext *context, ReorderBufferTXN *transaction)
{
	list_free(decoder.written_tables);
	decoder.written_tables = NIL;
}

static void
on_commit(LogicalDecodingContext *context, ReorderBufferTXN *transaction, XLogRecPtr position)
{
	MemoryContext caller = MemoryContextSwitchTo(decoder.change_memory);

	refresh_feeds(transaction);
	decoder.last_commit_time = transaction->xact_time.commit_time;
	leave_callback(caller);
}

static void
on_startup(LogicalDecodingContext *context, OutputPluginOptions *options, bool is_new_slot)
{
	if (decoder.memory == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("output plugin \"%s\" serves only the workers of mirrors", OUTPUT_PLUGIN));
	options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
	options->receive_rewrites = true;
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->truncate_cb = on_truncate;
	callbacks->commit_cb = on_commit;
}

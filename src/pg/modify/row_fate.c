/* What other transactions have done to a row since a writing statement's snapshot. */
#include "postgres.h"

#include "access/xact.h"

#include "engine/scan/row_bridge.h"
#include "pg/bridge.h"
#include "pg/modify/row_fate.h"

static _Noreturn void
report_lost_track(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to concurrent update"),
			errdetail_internal("%s", detail));
}

/* NULL if the snapshot sees the head. */
static RowBridge *
bridge_of(const Target *target)
{
	if (target->seen.version == target->latest.version)
		return NULL;
	return row_bridge_to_base(target->seen.version, target->latest.changes);
}

static void
require_own_succession(const Target *target, const RowBridge *bridge)
{
	if (row_bridge_succession(bridge) == BY_OTHER_MEANS)
		report_lost_track(psprintf("Hudi table \"%s\" was restored, or written by another engine.",
								   target->binding->name));
}

RowId
row_in_head(Target *target, RowId id)
{
	RowBridge *bridge = bridge_of(target);
	ErrorContextCallback frame;

	if (bridge == NULL || (id & ROW_ID_PENDING) != 0)
		return id;
	if (row_bridge_succession(bridge) == BY_OTHER_MEANS)
		return UNKNOWN_ROW;
	table_errors_begin(&frame, target->binding->name);
	id = row_bridge_cross(bridge, id);
	table_errors_end(&frame);
	return id;
}

bool
row_is_newer(Target *target, RowId id)
{
	RowBridge *bridge = bridge_of(target);
	RowChange own;

	/* Once this transaction has changed a row, it has dealt with what others did before. */
	if (bridge == NULL || changes_find(target->latest.changes, id, ALL_COMMANDS, &own))
		return false;
	require_own_succession(target, bridge);

	const FileSlice *slice = &target->latest.version->groups[row_id_group(id)];

	if (row_bridge_succession(bridge) == BY_SERVICES ||
		row_bridge_keeps_files(bridge, row_id_group(id)) ||
		(slice->log_count == 0 && instant_compare(slice->time, target->seen.version->time) <= 0))
		return false;

	Cell commit_time = target_read_cell(target, id, META_COMMIT_TIME);

	/* Without meta fields, any row of a file that has changed may have. */
	return commit_time.is_null || row_is_newer_than(commit_time, target->seen.version);
}

static RowFate
fate_in_base(Target *target, RowId *id)
{
	RowBridge *bridge = bridge_of(target);
	RowId seen = *id;

	if (bridge == NULL || (seen & ROW_ID_PENDING) != 0)
		return ROW_UNCHANGED;
	require_own_succession(target, bridge);
	*id = row_in_head(target, seen);
	if (*id == UNKNOWN_ROW)
		report_lost_track(psprintf("The files of Hudi table \"%s\" were rewritten, and nothing "
								   "tells the row from others.",
								   target->binding->name));
	if (*id != NO_ROW && !row_is_newer(target, *id))
		return ROW_UNCHANGED;

	/* Nothing leads from a moved row to its new place, so it must not pass for deleted or replaced.
	 */
	if (instant_compare(target->latest.version->last_move, target->seen.version->time) > 0 &&
		(*id == NO_ROW || !row_bridge_is_exact(bridge, seen)))
		report_lost_track(
			psprintf("The row of Hudi table \"%s\" was deleted or changed, perhaps in "
					 "its key or partition.",
					 target->binding->name));
	return *id == NO_ROW ? ROW_DELETED : ROW_UPDATED;
}

RowFate
row_fate(Target *target, RowId *id)
{
	RowId seen = *id;
	RowFate fate;

	/* A committed change fails the statement, so as on a heap it does not wait for a later one. */
	bool looks_first = IsolationUsesXactSnapshot() && !write_is_alone(target->write);

	if (looks_first)
	{
		target_catch_up_on_row(target, seen);
		fate = fate_in_base(target, id);
		if (fate != ROW_UNCHANGED)
			return fate;
	}

	uint64 moves = target->moves;

	target_lock_row(target, seen);
	if (looks_first && target->moves == moves)
		return ROW_UNCHANGED;
	*id = seen;
	fate = fate_in_base(target, id);
	if (fate == ROW_DELETED)
		target_forgo_key(target);
	return fate;
}

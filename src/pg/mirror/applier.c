/* Applying messages to a target. */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "pg/catalog/hudi_table.h"
#include "pg/mirror/applier.h"
#include "pg/mirror/local_table.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/target_table.h"

static bool
is_local(const Applier *applier)
{
	return !OidIsValid(applier->mirror->server);
}

static void
require_rights(const Applier *applier)
{
	if (is_local(applier))
		local_table_require_rights(applier->definition, GetUserId());
}

void
applier_begin(Applier *applier)
{
	Oid target = applier->mirror->target;

	LockRelationOid(target, RowExclusiveLock);
	if (!OidIsValid(hudi_foreign_table_of(target)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the mirror's target has been dropped"));
	applier->outer = acting_role_begin(table_owner_of(target), SECURITY_NOFORCE_RLS);
	require_rights(applier);
	applier->layout = definition_mirrored_columns(applier->definition);
}

static void
close_sink(Applier *applier)
{
	if (applier->sink != NULL)
		row_sink_close(applier->sink);
	applier->sink = NULL;
	applier->at_work = applier->transaction;
}

void
applier_end(Applier *applier)
{
	close_sink(applier);
	applier->at_work = InvalidXLogRecPtr;
	acting_role_end(applier->outer);
}

static void
empty_part(const Applier *applier, const SourcePart *part)
{
	if (part != NULL && OidIsValid(part->file))
		target_table_delete(applier->mirror->target, part->bound);
}

void
applier_adopt(Applier *applier, Definition *after)
{
	const Definition *before = applier->definition;
	Oid target = applier->mirror->target;
	ListCell *cell;

	close_sink(applier);
	require_followable_rows(before, after);
	foreach(cell, before->parts)
	{
		const SourcePart *part = lfirst(cell);

		/* Only the topmost, since the bound of a hash partition names its parent. */
		if (definition_part(after, part->id) == NULL &&
			definition_part(after, part->parent) != NULL)
			target_table_delete(target, part->bound);
	}

	/* A local change comes at its exact point, and without rows any columns will do. */
	if (obstacle_in_columns(before, after) != NULL &&
		!(is_local(applier) && target_table_is_empty(target)))
		require_followable(before, after);
	applier->definition = after;
	applier->layout = definition_mirrored_columns(after);
	require_rights(applier);
	target_table_reshape(target, after);
}

void
applier_restart(Applier *applier)
{
	if (!target_table_is_empty(applier->mirror->target))
		target_table_delete(applier->mirror->target, NULL);
	target_table_reshape(applier->mirror->target, applier->definition);
}

static _Noreturn void
report_mismatch(const Applier *applier, const char *cause)
{
	if (applier->unreachable != NULL)
		require_followable(applier->definition, applier->unreachable);
	report_obstacle(applier->definition, cause);
}

/* The definition can be ahead of the stream, by changes that have been followed. */
static SourceColumn *
read_sent_column(const Applier *applier, StringInfo body)
{
	const Definition *definition = applier->definition;

	(void) pq_getmsgbyte(body);

	const char *name = pq_getmsgrawstring(body);
	Oid type = pq_getmsgint(body, sizeof(int32));
	int32 modifier = (int32) pq_getmsgint(body, sizeof(int32));
	SourceColumn *column = definition_column_named(definition, name);

	if (names_include(definition->exclusions, name) ||
		(column == NULL && names_include(definition->dropped, name)))
		return NULL;
	if (column == NULL || !column->is_sent ||
		(applier->unreachable != NULL &&
		 (column->sent_type != type || column->sent_modifier != modifier)))
		report_mismatch(applier, psprintf("column \"%s\" has come and gone", name));
	return column;
}

static void
read_layout(Applier *applier, StringInfo body)
{
	close_sink(applier);
	applier->layout = NIL;
	(void) pq_getmsgrawstring(body);
	(void) pq_getmsgrawstring(body);
	(void) pq_getmsgbyte(body);
	for (unsigned count = pq_getmsgint(body, sizeof(int16)); count > 0; count--)
	{
		SourceColumn *column = read_sent_column(applier, body);

		if (column != NULL && list_member_ptr(applier->layout, column))
			report_mismatch(applier, "a column is sent twice");
		applier->layout = lappend(applier->layout, column);
	}

	ListCell *cell;

	foreach(cell, definition_mirrored_columns(applier->definition))
		if (!list_member_ptr(applier->layout, lfirst(cell)) &&
			(applier->unreachable != NULL || ((SourceColumn *) lfirst(cell))->is_key))
			report_mismatch(applier, "its key is not sent");
}

static const SourcePart *
part_in(const Applier *applier, StringInfo body)
{
	Oid id;

	pq_copymsgbytes(body, (char *) &id, sizeof(id));
	return definition_part(applier->definition, id);
}

static void
apply_message(Applier *applier, MessageKind kind, StringInfo body)
{
	switch (kind)
	{
		case MESSAGE_BEGIN:
			pq_copymsgbytes(body, (char *) &applier->transaction, sizeof(XLogRecPtr));
			break;
		case MESSAGE_INSERT:
		case MESSAGE_UPDATE:
		case MESSAGE_DELETE:
			if (applier->sink == NULL)
				applier->sink = row_sink_open(applier->mirror->target, applier->definition,
											  applier->layout, &applier->at_work);
			row_sink_add(applier->sink, kind, body, applier->transaction);
			break;
		case MESSAGE_TRUNCATE:
			close_sink(applier);
			target_table_delete(applier->mirror->target, NULL);
			break;
		case MESSAGE_DEFINITION:
			applier_adopt(applier, definition_parse(pnstrdup(body->data, body->len)));
			break;
		case MESSAGE_PART_EMPTIED:
			close_sink(applier);
			empty_part(applier, part_in(applier, body));
			break;
		case MESSAGE_RELATION:
			read_layout(applier, body);
			break;
		case MESSAGE_PART_USED:
			close_sink(applier);
			if (part_in(applier, body) == NULL)
				report_mismatch(applier, "a partition has come and gone");
			break;
	}
}

static bool
has_reached_end(const Applier *applier)
{
	return !XLogRecPtrIsInvalid(applier->until) && applier->transaction >= applier->until;
}

bool
applier_take(void *arg, StringInfo block)
{
	Applier *applier = arg;
	MessageKind kind;
	StringInfoData body;

	while (!has_reached_end(applier) && message_next(block, &kind, &body))
		apply_message(applier, kind, &body);
	if (applier->sink != NULL)
		row_sink_flush(applier->sink);
	return !has_reached_end(applier);
}

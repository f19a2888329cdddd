/* The short way for the bulk of a large upsert. */
#include "postgres.h"

#include "pg/bridge.h"
#include "pg/modify/blind_update.h"

struct BlindUpdate
{
	Target *target;
	TupleEncoder *encoder;
	AttrNumber *not_null; /* in the plan's tuples */
	int not_null_count;
};

/* NULL if the tuples lack one. */
static AttrNumber *
find_sources(const AttributeList *list, const AttrNumber *sources)
{
	AttrNumber *found = palloc((size_t) list->columns.count * sizeof(AttrNumber));

	for (int i = 0; i < list->columns.count; i++)
		if ((found[i] = sources[list->attributes[i] - 1]) == InvalidAttrNumber)
			return NULL;
	return found;
}

BlindUpdate *
blind_update_create(RowWriter *writer, const AttributeList *changed, const AttributeList *not_null,
					const AttrNumber *sources)
{
	Target *target = writer->target;

	/* An update on merge-on-read keeps the row's key as well. */
	if (!row_writer_updates_blindly(writer) || changed->has_identity ||
		target->latest.version->config->merge_on_read)
		return NULL;

	AttrNumber *checked = find_sources(not_null, sources);
	AttrNumber *copied = palloc((size_t) changed->columns.count * sizeof(AttrNumber));
	BlindUpdate *update = palloc(sizeof(BlindUpdate));

	for (int i = 0; i < changed->columns.count; i++)
		copied[i] = sources[changed->attributes[i] - 1];
	*update = (BlindUpdate){
		target, tuple_encoder_create(target->pool, target->binding, &changed->columns, copied),
		checked, not_null->columns.count};
	return checked != NULL ? update : NULL;
}

/* No key needs locking, no commit needs a recheck, and the statement has announced its writing. */
static inline bool
is_plain_case(const Target *target, RowId id)
{
	return write_is_alone(target->write) && target->updated > 0 &&
		   !write_has_moved_on(target->write, target->latest.changes) &&
		   target->seen.version == target->latest.version &&
		   changes_row_is_untouched(target->latest.changes, id);
}

bool
blind_update_try(BlindUpdate *update, RowId id, const TupleTableSlot *tuple)
{
	Target *target = update->target;
	ErrorContextCallback frame;

	if (!is_plain_case(target, id))
		return false;
	for (int i = 0; i < update->not_null_count; i++)
		if (tuple->tts_isnull[update->not_null[i] - 1])
			return false;

	Slice encoded = target_encode(target, update->encoder, tuple);

	/* The output function of a type can run any statement. */
	if (!is_plain_case(target, id))
		return false;
	table_errors_begin(&frame, target->binding->name);
	changes_update_untouched(target->latest.changes, target->statement, id, encoded);
	table_errors_end(&frame);
	target->updated++;
	return true;
}

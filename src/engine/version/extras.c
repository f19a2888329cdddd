/* What our commits add to Hudi's extraMetadata. */
#include "engine/version/extras.h"

#include <inttypes.h>
#include <stdlib.h>

#include "hudi/schema/schema_on_read.h"

const char *
owner_format(MemPool *pool, CommitOwner owner)
{
	return pool_printf(pool, "%" PRIu64 "-%" PRIu32 "-%" PRIu64, owner.cluster, owner.database,
					   owner.transaction);
}

static bool
parse_number(const char **text, char terminator, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, 10);
	if (end == *text || *end != terminator)
		return false;
	*text = end + 1;
	return true;
}

bool
owner_parse(const char *text, CommitOwner *owner)
{
	uint64_t database;

	if (!parse_number(&text, '-', &owner->cluster) || !parse_number(&text, '-', &database) ||
		!parse_number(&text, '\0', &owner->transaction))
		return false;
	owner->database = (uint32_t) database;
	return true;
}

bool
extra_owner(const CommitMetadata *metadata, CommitOwner *owner)
{
	const char *text = commit_extra(metadata, EXTRA_OWNER);

	return text != NULL && owner_parse(text, owner);
}

InstantTime
extra_instant(const CommitMetadata *metadata, const char *key)
{
	const char *text = commit_extra(metadata, key);
	InstantTime time;

	return text != NULL && instant_parse(slice_of_text(text), &time) ? time : (InstantTime){0};
}

void
extra_add_instant(MemPool *pool, CommitMetadata *metadata, const char *key, InstantTime time)
{
	if (instant_is_set(time))
		commit_add_extra(pool, metadata, key, pool_strdup(pool, time.text));
}

void
extra_add_count(MemPool *pool, CommitMetadata *metadata, const char *key, uint64_t count)
{
	commit_add_extra(pool, metadata, key, pool_printf(pool, "%" PRIu64, count));
}

CommitTraits
commit_traits_of(const CommitMetadata *metadata)
{
	const char *with_ids = commit_extra(metadata, EXTRA_SCHEMA_WITH_IDS);

	return (CommitTraits){.previous = extra_instant(metadata, EXTRA_PREVIOUS),
						  .names_previous = commit_extra(metadata, EXTRA_PREVIOUS) != NULL,
						  .is_own_service = commit_extra(metadata, EXTRA_SERVICE) != NULL,
						  .has_schema = commit_extra(metadata, EXTRA_SCHEMA) != NULL,
						  .has_column_ids = with_ids != NULL && with_ids[0] != '\0'};
}

/* The earlier writes that are unfinished, and the later ones that have completed. */
void
note_out_of_order(MemPool *pool, CommitMetadata *metadata, InstantTime time,
				  const Timeline *timeline)
{
	ByteBuf list = buf_new(pool);

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (instant_writes_data(at) &&
			(at->state == INSTANT_COMPLETED ? instant_compare(at->time, time) > 0
											: instant_compare(at->time, time) < 0))
		{
			buf_append_text(&list, list.size > 0 ? "," : "");
			buf_append_text(&list, at->time.text);
		}
	if (list.size > 0)
		commit_add_extra(pool, metadata, EXTRA_OUT_OF_ORDER, buf_text(&list));
}

bool
completed_before(InstantTime other, InstantTime time, const CommitMetadata *metadata)
{
	const char *exceptions = commit_extra(metadata, EXTRA_OUT_OF_ORDER);

	return (instant_compare(other, time) < 0) !=
		   (exceptions != NULL && strstr(exceptions, other.text) != NULL);
}

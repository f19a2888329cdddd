/* The cursors of consumers. */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "pg/feed/cursor.h"

/* Enough to tell a restore from archiving, and to outlast a writer that has just drawn its time. */
#define CURSOR_COMMITS 32

/* A cursor is stored as version;archived_before;commit,commit,...;pending,pending,... */
#define CURSOR_VERSION "1"

CommittedWrites
cursor_of_writes(const CommittedWrites *writes)
{
	CommittedWrites cursor = *writes;

	if (cursor.count > CURSOR_COMMITS)
	{
		cursor.times += cursor.count - CURSOR_COMMITS;
		cursor.count = CURSOR_COMMITS;
		cursor.archived_before = instant_later(cursor.archived_before, cursor.times[0]);
	}
	return cursor;
}

static void
append_times(StringInfo text, const InstantTime *times, size_t count)
{
	appendStringInfoChar(text, ';');
	for (size_t i = 0; i < count; i++)
		appendStringInfo(text, "%s%s", i > 0 ? "," : "", times[i].text);
}

char *
cursor_format(const CommittedWrites *cursor)
{
	StringInfo text = makeStringInfo();

	appendStringInfoString(text, CURSOR_VERSION);
	append_times(text, &cursor->archived_before, 1);
	append_times(text, cursor->times, cursor->count);
	append_times(text, cursor->pending, cursor->pending_count);
	return text->data;
}

/* Takes the next field, which must be a list of rising times. */
static bool
parse_times(char **rest, const InstantTime **result, size_t *count)
{
	char *field = strsep(rest, ";");

	if (field == NULL)
		return false;

	size_t most = 1;

	for (const char *at = field; *at != '\0'; at++)
		most += *at == ',';

	InstantTime *times = palloc0(most * sizeof(InstantTime));

	*result = times;
	*count = *field == '\0' ? 0 : most;
	for (size_t i = 0; i < *count; i++)
		if (!instant_parse(slice_of_text(strsep(&field, ",")), &times[i]) ||
			(i > 0 && instant_compare(times[i - 1], times[i]) >= 0))
			return false;
	return true;
}

CommittedWrites
cursor_parse(const char *text)
{
	CommittedWrites cursor = {0};
	char *rest = pstrdup(text);
	const InstantTime *bound = NULL;
	size_t bounds = 0;

	if (strcmp(strsep(&rest, ";"), CURSOR_VERSION) != 0 || !parse_times(&rest, &bound, &bounds) ||
		bounds > 1 || !parse_times(&rest, &cursor.times, &cursor.count) || cursor.count == 0 ||
		!parse_times(&rest, &cursor.pending, &cursor.pending_count) || rest != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("invalid cursor of a Hudi table's consumer: \"%s\"", text));
	cursor.archived_before = *bound;
	return cursor;
}

/* Table options, as users write them. */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/varlena.h"

#include "pg/catalog/location.h"
#include "pg/catalog/options.h"

#define DEFAULT_MAX_FILE_SIZE (32 * MEGABYTE)

/* There a commit pays for the number of file groups that it touches, and not for their size. */
#define DEFAULT_MERGE_ON_READ_FILE_SIZE (256 * MEGABYTE)

#define LARGEST_MAX_FILE_SIZE (4096 * MEGABYTE)
#define DEFAULT_PAGE_ROWS 4096
#define LARGEST_PAGE_ROWS 1048576
#define DEFAULT_RETAIN_COMMITS 100
#define DAY_MILLISECONDS ((int64) SECS_PER_DAY * 1000)
#define DEFAULT_RETAIN_FOR_CONSUMERS (7 * DAY_MILLISECONDS)

typedef struct Keyword
{
	const char *word; /* NULL ends a list */
	int meaning;
} Keyword;

typedef struct Option
{
	const char *name;
	const char *value;
} Option;

static char *
trimmed(const char *text, size_t length)
{
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	for (; length > 0 && scanner_isspace(*text); length--)
		text++;
	return pnstrdup(text, length);
}

static _Noreturn void
refuse_value(Option option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option.name, option.value),
			errhint("%s", hint));
}

void
option_refuse_unknown(const char *name, List *valid)
{
	const char *nearest = NULL;
	int least = INT_MAX;
	int length = pg_mbcliplen(name, (int) strlen(name), NAMEDATALEN);
	ListCell *cell;

	foreach(cell, valid)
	{
		const char *candidate = lfirst(cell);
		int distance =
			varstr_levenshtein(name, length, candidate, (int) strlen(candidate), 1, 1, 2, true);

		if (distance < least)
		{
			least = distance;
			nearest = candidate;
		}
	}
	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME), errmsg("invalid option \"%s\"", name),
			nearest != NULL ? errhint("The nearest valid option is \"%s\".", nearest)
							: errhint("There are no valid options in this context."));
}

void
option_require_file_rights(const char *name)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_WRITE_SERVER_FILES))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to set option \"%s\"", name),
				errdetail("Only roles with the privileges of pg_write_server_files may set it."));
}

static char *
keywords_hint(const Keyword *keywords)
{
	StringInfoData words;

	initStringInfo(&words);
	for (; keywords->word != NULL; keywords++)
		appendStringInfo(&words, "%s%s", words.len > 0 ? ", " : "", keywords->word);
	return psprintf("Available values: %s.", words.data);
}

static int
parse_keyword(Option option, const Keyword *keywords)
{
	for (const Keyword *keyword = keywords; keyword->word != NULL; keyword++)
	{
		if (pg_strcasecmp(keyword->word, option.value) == 0)
			return keyword->meaning;
	}
	refuse_value(option, keywords_hint(keywords));
}

#define KEYWORDS(...) ((const Keyword[]){__VA_ARGS__, {NULL, 0}})

static bool
parse_boolean(Option option)
{
	bool value;

	if (!parse_bool(option.value, &value))
		refuse_value(option, "Available values: true, false.");
	return value;
}

static uint32
parse_count(Option option, int most)
{
	char *rest;
	long count = strtol(option.value, &rest, 10);

	if (*rest != '\0' || count < 1 || count > most)
		refuse_value(option, psprintf("Give a whole number from 1 to %d.", most));
	return (uint32) count;
}

/* Quotes are allowed, as in SQL, but change nothing: no two stored names differ in case alone. */
static char *
unquoted(char *name)
{
	size_t length = strlen(name);

	return length >= 2 && name[0] == '"' && name[length - 1] == '"' ? pnstrdup(name + 1, length - 2)
																	: name;
}

/* Takes the function off an item such as day(created_at). */
static TimeGrain
parse_grain(Option option, char **item)
{
	size_t length = strlen(*item);
	size_t opening = strcspn(*item, "(");

	if (opening == length)
		return GRAIN_NONE;

	const char *function = trimmed(*item, opening);

	for (TimeGrain grain = GRAIN_YEAR; grain <= GRAIN_HOUR; grain++)
	{
		if (pg_strcasecmp(function, time_grain_name(grain)) == 0 && (*item)[length - 1] == ')')
		{
			*item = trimmed(*item + opening + 1, length - opening - 2);
			return grain;
		}
	}
	refuse_value(option,
				 "Give columns, or the year, month, day or hour of one, such as day(created_at).");
}

/* With `grains`, which has room for each, an item may be a time function of a column. */
static NameList
parse_items(Option option, TimeGrain *grains)
{
	NameList list = {palloc((strlen(option.value) + 1) * sizeof(char *)), 0};

	for (const char *next = option.value;; next++)
	{
		size_t length = strcspn(next, ",");
		char *name = trimmed(next, length);

		if (grains != NULL)
			grains[list.count] = parse_grain(option, &name);
		name = unquoted(name);
		if (name[0] == '\0')
			refuse_value(option, "Give column names, separated by commas.");
		if (name_list_includes(list, name))
			refuse_value(option, psprintf("Column \"%s\" appears twice.", name));
		list.names[list.count++] = name;
		next += length;
		if (*next == '\0')
			return list;
	}
}

static NameList
parse_columns(Option option)
{
	return parse_items(option, NULL);
}

static void
set_location(DeclaredOptions *to, Option option)
{
	location_path(option.value);
	to->location = option.value;
}

static void
set_record_key(DeclaredOptions *to, Option option)
{
	to->record_key = parse_columns(option);
}

static void
set_partition_by(DeclaredOptions *to, Option option)
{
	to->partition_grains = palloc((strlen(option.value) + 1) * sizeof(TimeGrain));
	to->partition_by = parse_items(option, to->partition_grains);
}

static void
set_key_scope(DeclaredOptions *to, Option option)
{
	to->key_is_global =
		parse_keyword(option, KEYWORDS({"global", CHOICE_YES}, {"partition", CHOICE_NO}));
}

static void
set_table_type(DeclaredOptions *to, Option option)
{
	to->merge_on_read =
		parse_keyword(option, KEYWORDS({"cow", CHOICE_NO}, {"copy_on_write", CHOICE_NO},
									   {"mor", CHOICE_YES}, {"merge_on_read", CHOICE_YES}));
}

static void
set_table_version(DeclaredOptions *to, Option option)
{
	to->table_version = parse_keyword(option, KEYWORDS({"6", 6}, {"8", 8}, {"9", 9}));
}

static void
set_on_duplicate(DeclaredOptions *to, Option option)
{
	to->table.upsert_on_duplicate =
		parse_keyword(option, KEYWORDS({"error", false}, {"upsert", true}));
}

static void
set_ordering_fields(DeclaredOptions *to, Option option)
{
	to->table.ordering_fields = parse_columns(option);
}

static void
set_index_type(DeclaredOptions *to, Option option)
{
	to->table.has_index_type = true;
	to->table.index.type =
		parse_keyword(option, KEYWORDS({"record", INDEX_RECORD}, {"bloom", INDEX_BLOOM},
									   {"simple", INDEX_SIMPLE}, {"bucket", INDEX_BUCKET}));
}

static void
set_buckets(DeclaredOptions *to, Option option)
{
	to->table.index.buckets = parse_count(option, MAX_BUCKETS);
}

static void
set_bucket_columns(DeclaredOptions *to, Option option)
{
	to->table.index.bucket_fields = parse_columns(option);
}

static void
set_bloom_columns(DeclaredOptions *to, Option option)
{
	to->table.bloom_columns = parse_columns(option);
}

static void
set_lock_folder(DeclaredOptions *to, Option option)
{
	location_local_path(option.value);
	to->lock_folder = option.value;
}

static void
set_concurrency(DeclaredOptions *to, Option option)
{
	to->table.is_non_blocking =
		parse_keyword(option, KEYWORDS({"optimistic", false}, {"non_blocking", true}));
}

static void
set_meta_columns(DeclaredOptions *to, Option option)
{
	to->meta_columns = parse_boolean(option);
}

static void
set_compression(DeclaredOptions *to, Option option)
{
	to->table.compression =
		parse_keyword(option, KEYWORDS({"snappy", COMPRESSION_SNAPPY}, {"zstd", COMPRESSION_ZSTD},
									   {"lz4", COMPRESSION_LZ4}, {"gzip", COMPRESSION_GZIP},
									   {"none", COMPRESSION_NONE}));
}

static void
set_cdc(DeclaredOptions *to, Option option)
{
	to->cdc = parse_boolean(option) ? CHOICE_YES : CHOICE_NO;
}

static void
set_metadata_table(DeclaredOptions *to, Option option)
{
	to->table.metadata_policy =
		parse_keyword(option, KEYWORDS({"keep", METADATA_KEEP}, {"drop", METADATA_DROP},
									   {"create", METADATA_CREATE}));
}

static void
set_format(DeclaredOptions *to, Option option)
{
	to->table.is_plain_parquet =
		parse_keyword(option, KEYWORDS({"hudi", false}, {"parquet", true}));
}

/* A number of bytes, or one with a unit in any case. -1 if it is neither. */
static double
parse_size(const char *text)
{
	static const Keyword units[] = {{"", 0}, {"B", 0}, {"kB", 10}, {"MB", 20}, {"GB", 30}};
	char *rest;
	double number = strtod(text, &rest);
	const char *unit = trimmed(rest, strlen(rest));

	for (size_t i = 0; i < COUNT_OF(units); i++)
	{
		if (pg_strcasecmp(unit, units[i].word) == 0)
			return number * (1 << units[i].meaning);
	}
	return -1;
}

static void
set_max_file_size(DeclaredOptions *to, Option option)
{
	double size = parse_size(option.value);

	if (!(size >= KILOBYTE && size <= LARGEST_MAX_FILE_SIZE))
		refuse_value(option, "Give a size from 1kB to 4GB, such as 64MB.");
	to->table.max_file_size = (uint64) size;
}

static void
set_page_rows(DeclaredOptions *to, Option option)
{
	to->table.page_rows = parse_count(option, LARGEST_PAGE_ROWS);
}

/* False unless the text is an interval, in any spelling that the type takes. */
static bool
decode_interval(const char *text, struct pg_itm_in *parts)
{
	char buffer[256];
	char *fields[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	int count;
	int kind = 0;

	if (ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &count) != 0 ||
		DecodeInterval(fields, types, count, INTERVAL_FULL_RANGE, &kind, parts) != 0)
		return DecodeISO8601Interval(pstrdup(text), &kind, parts) == 0;
	return kind == DTK_DELTA;
}

/* A bare number is refused: PostgreSQL takes it for seconds, and a user may well mean days. */
static int64
parse_milliseconds(Option option)
{
	struct pg_itm_in parts = {0};
	char *rest;
	bool is_bare_number = strtod(option.value, &rest) != 0 && *rest == '\0';

	if (pg_strcasecmp(option.value, "infinity") == 0)
		return RETAIN_FOREVER;
	if (is_bare_number || !decode_interval(option.value, &parts) || parts.tm_year < 0 ||
		parts.tm_mon < 0 || parts.tm_mday < 0 || parts.tm_usec < 0)
		refuse_value(option,
					 "Give an interval with its unit, such as '7 days', or 0 or 'infinity'.");

	double days =
		parts.tm_year * DAYS_PER_YEAR + (double) parts.tm_mon * DAYS_PER_MONTH + parts.tm_mday;

	return days > INT_MAX ? RETAIN_FOREVER
						  : (int64) (days * DAY_MILLISECONDS) + parts.tm_usec / 1000;
}

static void
set_retain_commits(DeclaredOptions *to, Option option)
{
	to->table.retention.commits = parse_count(option, INT_MAX);
}

/* Either option replaces the default, so that it alone decides. */
static void
set_retain_for(DeclaredOptions *to, Option option)
{
	to->table.retention.milliseconds = parse_milliseconds(option);
	to->table.retention.commits = Max(to->table.retention.commits, 1);
}

static void
set_retain_for_consumers(DeclaredOptions *to, Option option)
{
	to->table.retention.consumer_milliseconds = parse_milliseconds(option);
}

static void
set_partial_updates(DeclaredOptions *to, Option option)
{
	to->table.has_partial_option = true;
	to->table.writes_partial_updates = parse_boolean(option);
}

static void
set_services(DeclaredOptions *to, Option option)
{
	to->table.has_services_option = true;
	to->table.runs_services = parse_boolean(option);
}

static void
set_cluster_by(DeclaredOptions *to, Option option)
{
	to->table.cluster_by = parse_columns(option);
}

static const struct
{
	const char *name;
	void (*parse)(DeclaredOptions *to, Option option);
} table_options[] = {
	{"location", set_location},
	{"record_key", set_record_key},
	{"partition_by", set_partition_by},
	{"key_scope", set_key_scope},
	{"table_type", set_table_type},
	{"table_version", set_table_version},
	{"on_duplicate", set_on_duplicate},
	{"ordering_fields", set_ordering_fields},
	{"index_type", set_index_type},
	{"meta_columns", set_meta_columns},
	{"compression", set_compression},
	{"cdc", set_cdc},
	{"metadata_table", set_metadata_table},
	{"format", set_format},
	{"max_file_size", set_max_file_size},
	{"page_rows", set_page_rows},
	{"buckets", set_buckets},
	{"bucket_columns", set_bucket_columns},
	{"bloom_columns", set_bloom_columns},
	{"lock_folder", set_lock_folder},
	{"concurrency", set_concurrency},
	{"retain_commits", set_retain_commits},
	{"retain_for", set_retain_for},
	{"retain_for_consumers", set_retain_for_consumers},
	{"partial_updates", set_partial_updates},
	{"services", set_services},
	{"cluster_by", set_cluster_by},
};

static size_t
find_table_option(const char *name)
{
	List *valid = NIL;

	for (size_t i = 0; i < COUNT_OF(table_options); i++)
	{
		if (pg_strcasecmp(table_options[i].name, name) == 0)
			return i;
	}
	if (pg_strcasecmp(name, "server") == 0)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				errmsg("option \"server\" is valid only in CREATE TABLE ... USING hudi"));
	for (size_t i = 0; i < COUNT_OF(table_options); i++)
		valid = lappend(valid, (void *) table_options[i].name);
	option_refuse_unknown(name, valid);
}

void
options_require_known(const char *name)
{
	find_table_option(name);
}

/* Buckets imply their index. */
static void
settle_index(TableOptions *options)
{
	if (options->index.buckets == 0 && options->index.bucket_fields.count == 0)
		return;
	if (options->has_index_type && options->index.type != INDEX_BUCKET)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" is valid only with index_type 'bucket'",
					   options->index.buckets > 0 ? "buckets" : "bucket_columns"));
	options->has_index_type = true;
	options->index.type = INDEX_BUCKET;
}

static void
check_parquet_options(List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;

		if (pg_strcasecmp(name, "location") != 0 && pg_strcasecmp(name, "format") != 0)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("option \"%s\" is not valid with format 'parquet'", name),
					errhint("Plain Parquet files take only a location."));
	}
}

DeclaredOptions *
options_parse(List *options)
{
	DeclaredOptions *declared = palloc0(sizeof(DeclaredOptions));
	bool seen[COUNT_OF(table_options)] = {0};
	ListCell *cell;

	declared->table.compression = COMPRESSION_SNAPPY;
	declared->table.page_rows = DEFAULT_PAGE_ROWS;
	declared->table.retention.consumer_milliseconds = DEFAULT_RETAIN_FOR_CONSUMERS;
	foreach(cell, options)
	{
		size_t which = find_table_option(lfirst_node(DefElem, cell)->defname);
		const char *name = table_options[which].name;
		const char *value = defGetString(lfirst(cell));

		if (seen[which])
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("option \"%s\" provided more than once", name));
		seen[which] = true;
		table_options[which].parse(declared, (Option){name, trimmed(value, strlen(value))});
	}
	if (declared->table.is_plain_parquet)
		check_parquet_options(options);
	if (declared->table.max_file_size == 0)
		declared->table.max_file_size = declared->merge_on_read == CHOICE_YES
											? DEFAULT_MERGE_ON_READ_FILE_SIZE
											: DEFAULT_MAX_FILE_SIZE;
	if (declared->table.retention.commits == 0)
		declared->table.retention.commits = DEFAULT_RETAIN_COMMITS;
	settle_index(&declared->table);
	return declared;
}

/* The bounds that the metadata table has for a version's base files. */
#include "engine/metadata/file_bounds.h"

#include <stdlib.h>

#include "base/cache.h"
#include "hudi/metadata/stats_lookup.h"
#include "hudi/metadata/stats_values.h"

#define LEAST_FILES 8

/* From this first byte of a character on, UTF-16 has another order than UTF-8. */
#define FIRST_MISORDERED_BYTE 0xee

typedef struct BoundedFile
{
	const char *path;
	ValueBounds bounds;
} BoundedFile;

struct FileBounds
{
	BoundedFile *files; /* by path */
	size_t count;
};

struct BoundsSource
{
	MemPool *pool;
	const TableVersion *version;

	/* Once a column has been missed in the cache. */
	MemPool *open_pool;
	PartReader *reader;
	const FileSlice **slices; /* those without logs */
	PlannedFile *files;       /* their base files */
	size_t count;
};

typedef struct Loading
{
	BoundsSource *source;
	const Field *field;
	MemPool *pool; /* of the cache's entry */
	FileBounds found;
} Loading;

BoundsSource *
bounds_source_create(MemPool *pool, const TableVersion *version)
{
	BoundsSource *source = POOL_NEW(pool, BoundsSource);

	*source = (BoundsSource){.pool = pool, .version = version};
	return source;
}

void
bounds_source_close(BoundsSource *source)
{
	if (source->open_pool != NULL)
		pool_destroy(source->open_pool);
	*source = (BoundsSource){.pool = source->pool, .version = source->version};
}

/* Hudi takes no note of NaN. */
static bool
has_sure_bounds(ValueType type)
{
	return stats_cover_type(type, STATS_V2) && type.kind != KIND_FLOAT &&
		   type.kind != KIND_DOUBLE && type.kind != KIND_BINARY;
}

static bool
orders_alike(Slice text)
{
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] >= FIRST_MISORDERED_BYTE)
			return false;
	return true;
}

/*
 * Hudi merges the bounds of row groups as Java orders them, and counts as nulls the values of one
 * whose strings are too long for bounds. Version 1 does not say in what unit a time is.
 */
static bool
is_sure(const StoredStats *stats, ValueType type, const ValueBounds *bounds)
{
	if (type.kind == KIND_STRING)
		return stats->nulls == 0 && orders_alike(bounds->min) && orders_alike(bounds->max);
	return stats->type_number != 0 || type.kind < KIND_TIMESTAMP;
}

static void
take_record(void *arg, size_t file, int column, const StoredStats *stats)
{
	Loading *loading = arg;
	ValueBounds bounds = {stats->nulls != 0, true, true, {0}, {0}};

	if (stats_get_bounds(loading->pool, stats, loading->field->type, &bounds.min, &bounds.max) &&
		is_sure(stats, loading->field->type, &bounds))
		*POOL_PUSH(loading->pool, loading->found.files, loading->found.count) =
			(BoundedFile){pool_strdup(loading->pool, loading->source->slices[file]->path), bounds};
}

static void
open_source(MemPool *pool, void *arg)
{
	BoundsSource *source = arg;
	const TableVersion *version = source->version;

	source->files = POOL_ARRAY(pool, PlannedFile, version->group_count);
	source->slices = POOL_ARRAY(pool, const FileSlice *, version->group_count);
	for (const FileSlice *at = version->groups; at < version->groups + version->group_count; at++)
		if (at->path != NULL && at->log_count == 0)
		{
			source->slices[source->count] = at;
			source->files[source->count++] = (PlannedFile){at->partition, file_name_of(at->path)};
		}
	source->reader =
		part_reader_open(pool, metadata_table_open(pool, version->config), PART_COLUMN_STATS);
}

/* A file never changes, so any record of it holds, whichever version the index is of. */
static void
look_up(MemPool *pool, void *arg)
{
	Loading *loading = arg;
	const BoundsSource *source = loading->source;
	const char *name = loading->field->name;

	stats_look_up(pool, source->reader, source->files, source->count, (NameList){&name, 1},
				  take_record, loading);
}

static int
compare_paths(const void *a, const void *b)
{
	return strcmp(((const BoundedFile *) a)->path, ((const BoundedFile *) b)->path);
}

static const void *
load(MemPool *pool, void *arg)
{
	Loading *loading = arg;
	BoundsSource *source = loading->source;
	FileBounds *all = POOL_NEW(pool, FileBounds);

	loading->pool = pool;
	if (source->open_pool == NULL)
	{
		source->open_pool = pool_create(source->pool);
		(void) metadata_try(source->open_pool, open_source, source);
	}

	/* A failure can leave the reader halfway, so the next column begins anew. */
	if (source->reader == NULL || !metadata_try(source->open_pool, look_up, loading))
		bounds_source_close(source);
	else if (loading->found.count > 0)
	{
		*all = loading->found;
		qsort(all->files, all->count, sizeof(BoundedFile), compare_paths);
	}
	return all;
}

const FileBounds *
file_bounds_of(BoundsSource *source, int column)
{
	MemPool *pool = source->pool;
	const TableVersion *version = source->version;
	const Field *field = &version->schema->fields[column];

	if (!version->config->has_part[PART_COLUMN_STATS] || version->group_count < LEAST_FILES ||
		!cache_is_on() || !has_sure_bounds(field->type) ||
		schema_column_is_new(version->schema, column))
		return NULL;

	const char *key =
		pool_printf(pool, "%s %zu %s %s %s", version->time.text, version->commit_count, field->name,
					value_type_name(pool, field->type), version->config->location);

	return cache_get(pool, slice_of_text(key), load, &(Loading){.source = source, .field = field});
}

bool
file_bounds_find(const FileBounds *all, const FileSlice *slice, ValueBounds *bounds)
{
	const BoundedFile *found = all->count == 0 || slice->path == NULL
								   ? NULL
								   : bsearch(&(BoundedFile){.path = slice->path}, all->files,
											 all->count, sizeof(BoundedFile), compare_paths);

	if (found != NULL)
		*bounds = found->bounds;
	return found != NULL;
}

/* Ruling out files and row groups. */
#include "engine/scan/pruning.h"

static bool
folder_may_match(MemPool *pool, const KeyLayout *keys, const char *partition, int position,
				 const Predicate *predicate)
{
	ValueBounds range = {.may_have_nulls = true, .may_have_values = true, .has_range = true};
	Slice value;

	if (partition_path_value(pool, keys, partition, position, &value))
		return predicate_holds(predicate, (Cell){.bytes = value});
	return !partition_path_range(pool, keys, partition, position, &range.min, &range.max) ||
		   predicate_may_hold(predicate, range);
}

bool
partition_may_match(MemPool *pool, const KeyLayout *keys, const char *partition,
					const Predicate *predicates, int count)
{
	for (const Predicate *predicate = predicates; predicate < predicates + count; predicate++)
	{
		if (predicate->kind == PREDICATE_ONE_OF && predicate->value_count == 0)
			return false;
		for (int position = 0; position < keys->partition.count; position++)
			if (keys->partition.columns[position] == predicate->column &&
				!folder_may_match(pool, keys, partition, position, predicate))
				return false;
	}
	return true;
}

FilePruner
file_pruner_create(MemPool *pool, const TableVersion *version, const Predicate *predicates,
				   int count)
{
	FilePruner pruner = {predicates, POOL_ARRAY(pool, const FileBounds *, count + 1), count};
	BoundsSource *source = bounds_source_create(pool, version);

	for (int i = 0; i < count; i++)
		if (value_type_equal(predicates[i].type,
							 version->schema->fields[predicates[i].column].type))
			pruner.bounds[i] = file_bounds_of(source, predicates[i].column);
	bounds_source_close(source);
	return pruner;
}

bool
file_may_match(const FilePruner *pruner, const FileSlice *slice)
{
	ValueBounds bounds;

	for (int i = 0; i < pruner->count && slice->log_count == 0; i++)
		if (pruner->bounds[i] != NULL && file_bounds_find(pruner->bounds[i], slice, &bounds) &&
			!predicate_may_hold(&pruner->predicates[i], bounds))
			return false;
	return true;
}

bool
row_group_bounds_may_match(const BaseFile *file, int row_group, const Predicate *predicates,
						   int count)
{
	for (int i = 0; i < count; i++)
		if (!predicate_may_hold(&predicates[i],
								base_file_bounds(file, row_group, predicates[i].column)))
			return false;
	return true;
}

bool
row_group_may_match(MemPool *pool, const BaseFile *file, int row_group, const Predicate *predicates,
					int count)
{
	if (!row_group_bounds_may_match(file, row_group, predicates, count))
		return false;
	for (int i = 0; i < count; i++)
	{
		const Predicate *predicate = &predicates[i];
		int in_file = base_file_column(file, predicate->column);

		if (predicate->kind == PREDICATE_ONE_OF && in_file >= 0 &&
			!parquet_chunk_may_contain(pool, file->parquet, row_group, in_file, predicate->values,
									   predicate->value_count))
			return false;
	}
	return true;
}

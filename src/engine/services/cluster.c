/* One clustering, from its instant to its completion. */
#include "engine/services/cluster.h"

#include "engine/changes/evolve.h"
#include "engine/services/cluster_index.h"
#include "engine/services/cluster_rewrite.h"
#include "engine/services/progress.h"
#include "engine/version/group_names.h"
#include "hudi/timeline/cluster_instant.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/plans.h"

struct Clustering
{
	MemPool *pool;
	ServiceCommit commit;
	TableVersion *base;
	const TableVersion *head; /* as last read under the writer's lock */
	ClusterPlan plan;
	RewrittenBin *bins; /* those that are not lost */
	size_t bin_count;
	RecordIndex *draft_index;
	Slice encoded_plan;
};

/*
 * Another engine's write may have read the files that are to be replaced, and nothing tells. It
 * would then fail or, if it expects no other writers, go to files that nobody reads.
 */
static const char *
object_to_others(const ServiceCommit *commit, const LockedTable *table, const History *history)
{
	const CommittedWrites *known = &((const Clustering *) commit->arg)->head->committed;
	const Timeline *timeline = &history->timeline;

	if (!committed_writes_equal(known, &history->committed))
		return "another engine has just committed";
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		if (at->state == INSTANT_COMPLETED || !instant_writes_data(at) ||
			instant_compare(at->time, commit->time) == 0)
			continue;

		/* Plans that are as old as the head have been compared with the bins. */
		if (instant_has_action(at, ACTION_LOG_COMPACTION) ||
			(plans_is_service(table->pool, table->config, at)
				 ? !instant_is_among(known->pending, known->pending_count, at->time)
				 : !heartbeat_has_expired(table->pool, table->config, at->time)))
			return pool_printf(commit->pool, "another engine has not finished write %s",
							   at->time.text);
	}
	return NULL;
}

static void
install_plan(const ServiceCommit *commit, const LockedTable *table)
{
	service_write_draft(table->pool, commit->service,
						((const Clustering *) commit->arg)->encoded_plan);
	cluster_plan_install(table->pool, table->config, commit->time,
						 service_draft_path(table->pool, commit->service));
}

Clustering *
cluster_begin(MemPool *pool, const Service *service, TableVersion *head, ClusterPlan plan,
			  const char **refusal)
{
	Clustering *clustering = POOL_NEW(pool, Clustering);

	*clustering = (Clustering){.pool = pool,
							   .commit = {.pool = pool,
										  .service = service,
										  .name = "clustering",
										  .action = ACTION_REPLACE_COMMIT,
										  .arg = clustering,
										  .sequel = install_plan},
							   .base = head,
							   .head = head,
							   .plan = plan};
	*refusal =
		service_commit_begin(&clustering->commit, cluster_stand_in_request(pool),
							 cluster_stand_in_inflight(pool, head->config), object_to_others);
	return *refusal == NULL ? clustering : NULL;
}

static const FileSlice *
input_of(const Clustering *clustering, const RewrittenBin *bin, uint32_t position)
{
	return &clustering->base->groups[bin->bin->inputs.groups[position]];
}

/* The version has the inputs of all the bins. */
static Replacement
replacement_in(const Clustering *clustering, const TableVersion *version)
{
	MemPool *pool = clustering->pool;
	GroupNames *names = group_names_of(pool, version);
	bool *is_replaced = POOL_ARRAY(pool, bool, version->group_count);
	Replacement replacement = {version, is_replaced, NULL, 0, clustering->commit.time};

	for (const RewrittenBin *bin = clustering->bins; bin < clustering->bins + clustering->bin_count;
		 bin++)
	{
		for (uint32_t i = 0; i < bin->bin->inputs.count; i++)
			is_replaced[group_names_find_unchanged(names, input_of(clustering, bin, i))] = true;
		for (size_t i = 0; i < bin->file_count; i++)
			*POOL_PUSH(pool, replacement.files, replacement.file_count) = bin->files[i]->stat;
	}
	return replacement;
}

void
cluster_write(Clustering *clustering, WriteOptions options)
{
	clustering->bins = cluster_rewrite(clustering->pool, clustering->base, &clustering->plan,
									   options, clustering->commit.time);
	clustering->bin_count = clustering->plan.count;

	Replacement replacement = replacement_in(clustering, clustering->base);

	progress_begin_phase("indexing keys", replacement.file_count);
	clustering->draft_index = cluster_index_draft(clustering->pool, &replacement);
	progress_advance(replacement.file_count);
}

/* NULL if the head has all the bin's inputs as they were read. */
static const FileSlice *
first_changed_input(const Clustering *clustering, const RewrittenBin *bin, GroupNames *names,
					const PlannedCompactions *compactions)
{
	for (uint32_t i = 0; i < bin->bin->inputs.count; i++)
	{
		uint32_t group = group_names_find_unchanged(names, input_of(clustering, bin, i));

		if (group == NO_GROUP || slice_is_spoken_for(&clustering->head->groups[group], compactions))
			return input_of(clustering, bin, i);
	}
	return NULL;
}

/* Hudi takes every file that bears a completed instant for part of the table. */
static void
remove_files(const Clustering *clustering, const RewrittenBin *bin)
{
	MemPool *pool = clustering->pool;
	const TableConfig *config = clustering->base->config;

	for (size_t i = 0; i < bin->file_count; i++)
		storage_remove(pool_printf(pool, "%s/%s", config->location, bin->files[i]->stat.path));
	if (bin->file_count > 0)
		storage_sync_folder(partition_folder(pool, config, bin->files[0]->stat.partition));
}

/* Returns why a bin is lost, if one is. If all are, their files are left for cluster_end(). */
static const char *
drop_lost_bins(Clustering *clustering)
{
	GroupNames *names = group_names_of(clustering->pool, clustering->head);
	PlannedCompactions compactions =
		compactions_pending_on(clustering->pool, clustering->head->config);
	RewrittenBin *lost = POOL_ARRAY(clustering->pool, RewrittenBin, clustering->bin_count);
	const FileSlice *example = NULL;
	size_t count = clustering->bin_count;
	size_t lost_count = 0;

	clustering->bin_count = 0;
	for (size_t i = 0; i < count; i++)
	{
		const FileSlice *changed =
			first_changed_input(clustering, &clustering->bins[i], names, &compactions);

		if (changed == NULL)
			clustering->bins[clustering->bin_count++] = clustering->bins[i];
		else
		{
			lost[lost_count++] = clustering->bins[i];
			example = changed;
		}
	}
	for (size_t i = 0; clustering->bin_count > 0 && i < lost_count; i++)
		remove_files(clustering, &lost[i]);
	return example == NULL ? NULL
						   : pool_printf(clustering->pool, "a writer has changed file group \"%s\"",
										 example->file_id);
}

static void
store_record(MemPool *pool, const Service *service, SortRecord *record)
{
	service_put_file(pool, service, sort_record_path(pool, service->config),
					 sort_record_encode(pool, record));
}

/* Before the completion, so the inputs stay in the record, and are dropped the next time. */
static void
record_sorted_groups(const Clustering *clustering)
{
	MemPool *pool = clustering->pool;
	const TableVersion *head = clustering->head;
	SortRecord old = sort_record_read(pool, head->config);
	SortRecord record = {.paused_until = old.paused_until};

	for (const RewrittenBin *bin = clustering->bins; bin < clustering->bins + clustering->bin_count;
		 bin++)
		for (size_t i = 0; bin->bin->sorts_partition && i < bin->file_count; i++)
			*POOL_PUSH(pool, record.groups, record.count) =
				sorted_group_of(bin->files[i]->stat.file_id, clustering->plan.order_names,
								clustering->commit.time, bin->files[i]->stat.rows);
	if (record.count == 0)
		return;
	for (uint32_t group = 0; group < head->group_count; group++)
	{
		const SortedGroup *sorted = sort_record_find(&old, head->groups[group].file_id);

		if (sorted != NULL)
			*POOL_PUSH(pool, record.groups, record.count) = *sorted;
	}
	store_record(pool, clustering->commit.service, &record);
}

/* Returns the commit's metadata, and sets the plan that is to go with it. */
static CommitMetadata
describe(Clustering *clustering, const Replacement *replacement)
{
	MemPool *pool = clustering->pool;
	ClusteredGroup *groups = POOL_ARRAY(pool, ClusteredGroup, clustering->bin_count);
	CommitMetadata metadata = {.operation = OPERATION_CLUSTER,
							   .stats = replacement->files,
							   .stat_count = replacement->file_count};

	for (size_t number = 0; number < clustering->bin_count; number++)
	{
		const RewrittenBin *bin = &clustering->bins[number];
		uint32_t count = bin->bin->inputs.count;

		groups[number] =
			(ClusteredGroup){POOL_ARRAY(pool, const FileSlice *, count), count, bin->file_count};
		for (uint32_t i = 0; i < count; i++)
		{
			const FileSlice *input = groups[number].slices[i] = input_of(clustering, bin, i);

			*POOL_PUSH(pool, metadata.replaced, metadata.replaced_count) =
				(FileGroupName){input->partition, input->file_id};
		}
	}
	clustering->encoded_plan =
		cluster_plan_encode(pool, groups, clustering->bin_count, clustering->plan.order_names);
	return metadata;
}

ClusterOutcome
cluster_complete(Clustering *clustering, const TableVersion *head)
{
	const TableSchema *written = clustering->base->schema;

	clustering->head = head;
	if (head->schema->count != written->count || !schema_extends(head->schema, written))
		return (ClusterOutcome){.loss = "the table's columns have changed"};

	ClusterOutcome outcome = {.loss = drop_lost_bins(clustering)};

	if (clustering->bin_count == 0)
		return outcome;

	Replacement replacement = replacement_in(clustering, head);
	InstantTime state = cluster_index_store(clustering->pool, &replacement, clustering->draft_index,
											service_state_name(&clustering->commit, head));

	record_sorted_groups(clustering);

	const char *refusal = service_commit_complete(
		&clustering->commit, head, describe(clustering, &replacement), state, object_to_others);

	return refusal != NULL ? (ClusterOutcome){.loss = refusal}
						   : (ClusterOutcome){true, outcome.loss};
}

void
cluster_end(Clustering *clustering)
{
	service_commit_undo(&clustering->commit);
}

void
cluster_pause(MemPool *pool, const Service *service, int64_t until)
{
	SortRecord record = sort_record_read(pool, service->config);

	record.paused_until = until;
	store_record(pool, service, &record);
}

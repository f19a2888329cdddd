/* The changes that a log cannot carry, since some reader would merge them to another result. */
#pragma once

#include "engine/commit/file_builder.h"
#include "engine/scan/merge_rules.h"

/* The strictest rules that any of Hudi's releases merges by. NULL if the table can get no logs. */
const MergeRules *rules_for_writing_logs(MemPool *pool, const TableVersion *version);

/* Whether logs should have partial records unless the user says otherwise. */
bool partial_records_suit(const TableConfig *config);

/* Judges whether a record would stand. Each thread can have its own. */
typedef struct RowJudge RowJudge;

/* One that `is_thorough` reads other engines' deletes, where a quick one would assume the worst. */
RowJudge *judge_create(MemPool *pool, TableVersion *version, const MergeRules *rules,
					   bool is_thorough);

/* `row` has the cells that are `set`. */
bool judge_allows_update(RowJudge *judge, RowId id, const ColumnList *set, const Cell *row);

/* For a key that the group's base file does not have. The group may be NEW_GROUP. */
bool judge_allows_insert(RowJudge *judge, uint32_t group, const Cell *row);

/* For the key of a base row that an earlier commit has deleted, unless it `is_alive`. */
bool judge_allows_revival(RowJudge *judge, RowId id, bool is_alive, const Cell *row);

/* Whether the base file has a changed row's key more than once. A record cannot tell them apart. */
bool edits_meet_duplicates(MemPool *pool, const ChangeSet *changes, uint32_t group);

/* In its base file or in a log. */
bool slice_holds_evolved_column(MemPool *pool, const WriteJob *job, const FileSlice *slice);

/*
 * Record keys and partition paths, spelled as Hudi's key generators do.
 *
 * A `row` has a cell for each column of the schema; only key or partition cells are looked at.
 */
#pragma once

#include "hudi/config/table_config.h"

/* What a key of several fields has in place of a value. */
#define NULL_PLACEHOLDER "__null__"
#define EMPTY_PLACEHOLDER "__empty__"

#define DEFAULT_PARTITION "__HIVE_DEFAULT_PARTITION__"

static inline bool
slice_is(Slice value, const char *text)
{
	return slice_equal(value, slice_of_text(text));
}

static inline bool
slice_starts_with_name(Slice value, const char *name, char then)
{
	size_t length = strlen(name);

	return value.size > length && memcmp(value.data, name, length) == 0 &&
		   value.data[length] == (uint8_t) then;
}

typedef struct ColumnList
{
	int *columns;
	int count;
} ColumnList;

/* -1 if it is not in the list. */
static inline int
columns_position(const ColumnList *list, int column)
{
	for (int i = 0; i < list->count; i++)
		if (list->columns[i] == column)
			return i;
	return -1;
}

static inline bool
columns_include(const ColumnList *list, int column)
{
	return columns_position(list, column) >= 0;
}

/* Does not change once made, so threads may share it. */
typedef struct KeyLayout
{
	const TableConfig *config;
	const TableSchema *schema;
	ColumnList key; /* of the record key */
	ColumnList partition;
	ColumnList unique; /* what identifies a row: the key and, unless it is global, the partition */
	bool has_field_names;  /* keys are spelled "a:1,b:2", not as a bare value */
	bool unique_by_folder; /* some column of `unique` stands for its time folder */
	int unspellable;       /* a key or partition column whose spelling is in doubt, or -1 */
	const struct TimeFolder **time_folders; /* of each partition column; NULL for most */
	const char *missing_field; /* a key or partition field that is no column; its list is empty */
	const char *obstacle;      /* why we cannot spell a row's key and path, or NULL */
	const char *obstacle_hint;
} KeyLayout;

/* Whether a change to the column gives a row another key or partition. */
static inline bool
is_identity_column(const KeyLayout *layout, int column)
{
	return columns_include(&layout->key, column) || columns_include(&layout->partition, column);
}

/* Whether Hudi spells equal values of this type alike, so that it can be a key or a partition. */
bool type_can_be_key(ValueType type);

/* Whether all of Hudi's writers spell a value of this type alike. */
bool type_has_one_spelling(ValueType type);

KeyLayout *key_layout_create(MemPool *pool, const TableConfig *config, const TableSchema *schema);

/* Fails with the obstacle, if there is one. */
void key_layout_require_spellable(const KeyLayout *layout);

/* Fails, naming the column, if Hudi would reject the key or spell another key the same. */
void record_key_validate(const KeyLayout *layout, const Cell *row);

void record_key_append(const KeyLayout *layout, const Cell *row, ByteBuf *to);

/* Fails, naming the column, if a value cannot be part of a folder's name. */
void partition_path_append(const KeyLayout *layout, const Cell *row, ByteBuf *to);

/*
 * The value that every row of a partition has in the position-th partition column. False if the
 * path does not tell, as for the default partition, where nulls and empty strings meet.
 */
bool partition_path_value(MemPool *pool, const KeyLayout *layout, const char *path, int position,
						  Slice *value);

/* The same where nothing else tells, so that the default partition has to stand for null. */
bool partition_path_cell(MemPool *pool, const KeyLayout *layout, const char *path, int position,
						 Cell *cell);

/* Bounds, both included, for the values in a time folder. It may hold nulls too. */
bool partition_path_range(MemPool *pool, const KeyLayout *layout, const char *path, int position,
						  Slice *least, Slice *greatest);

/*
 * Whether a column of `unique` is there for its time folder only: Hudi takes two rows with one key
 * in one folder for the same row, whatever their times are.
 */
bool stands_for_folder(const KeyLayout *layout, int column);

/* Bytes that are equal exactly for the values of such a column that share a folder. */
void folder_identity_append(const KeyLayout *layout, int column, Slice value, ByteBuf *to);

/* Those bytes for every row of a partition. False if the path does not tell. */
bool folder_identity_of_path(const KeyLayout *layout, const char *path, int position, ByteBuf *to);

/* Hudi's escapes for a folder's name, and the same for the characters in `also`. */
void url_encode_text(ByteBuf *to, Slice text, const char *also);
const char *url_decode_text(MemPool *pool, Slice text);

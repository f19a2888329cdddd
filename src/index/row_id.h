/*
 * A stored row's identity: its file group's number and its ordinal there. Ordinals are dealt out
 * as rows are appended and never reused, so a RowId outlasts updates, and deletes of other rows.
 * It has 48 bits, like a ctid; the highest is left for rows that are not stored yet.
 */
#pragma once

#include <stdint.h>

typedef uint64_t RowId;

#define ORDINAL_BITS 27
#define MAX_ORDINALS ((uint32_t) 1 << ORDINAL_BITS)
#define MAX_FILE_GROUPS ((uint32_t) 1 << 20)
#define ROW_ID_PENDING ((RowId) 1 << 47)

#define NO_ROW UINT64_MAX

static inline RowId
row_id_of(uint32_t group, uint32_t ordinal)
{
	return (RowId) group << ORDINAL_BITS | ordinal;
}

static inline uint32_t
row_id_group(RowId id)
{
	return (uint32_t) (id >> ORDINAL_BITS);
}

static inline uint32_t
row_id_ordinal(RowId id)
{
	return (uint32_t) id & (MAX_ORDINALS - 1);
}

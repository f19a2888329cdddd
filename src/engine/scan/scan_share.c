/* Dividing a scan among threads or processes. */
#include "engine/scan/scan_share.h"

#include <stdlib.h>

static int
compare_groups(const void *left, const void *right, void *groups)
{
	const FileSlice *a = (const FileSlice *) groups + *(const uint32_t *) left;
	const FileSlice *b = (const FileSlice *) groups + *(const uint32_t *) right;

	if (a->rows != b->rows)
		return a->rows > b->rows ? -1 : 1;

	int order = strcmp(a->partition, b->partition);

	return order != 0 ? order : strcmp(a->file_id, b->file_id);
}

GroupList
scan_share_order(MemPool *pool, const TableVersion *version)
{
	GroupList order = {POOL_ARRAY(pool, uint32_t, version->group_count), 0};

	for (uint32_t group = 0; group < version->group_count; group++)
		if (version->groups[group].rows > 0 || version->groups[group].log_count > 0)
			order.groups[order.count++] = group;
	qsort_r(order.groups, order.count, sizeof(uint32_t), compare_groups, version->groups);
	return order;
}

static uint64_t
position_of(uint32_t place, int row_group)
{
	return (uint64_t) place << 32 | (uint32_t) row_group;
}

/* Relaxed: a claim hands over no data, and an order between threads would hide races. */
bool
scan_share_claim(ScanShare *share, uint32_t place, int row_group, bool is_last)
{
	uint64_t wanted = position_of(place, row_group);

	return atomic_compare_exchange_strong_explicit(&share->next, &wanted,
												   is_last ? position_of(place + 1, 0) : wanted + 1,
												   memory_order_relaxed, memory_order_relaxed);
}

bool
scan_share_has_more(const ScanShare *share, uint32_t place)
{
	return atomic_load_explicit(&share->next, memory_order_relaxed) < position_of(place + 1, 0);
}

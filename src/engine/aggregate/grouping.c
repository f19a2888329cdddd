/*
 * Each key column's values get codes. The first key's code and the second's, as a pair, get
 * another, and so on; the last such code is the group's number.
 */
#include "engine/aggregate/grouping.h"

#include "base/parallel.h"
#include "engine/aggregate/value_codes.h"

/* Group numbers stay far within 32 bits. */
#define MOST_MEMORY (4096 * MEGABYTE)

typedef struct KeyCodes
{
	ValueCodes *own;
	ValueCodes *pairs; /* of the earlier keys' code and this one's; NULL for the first key */
} KeyCodes;

/* One scan and its groups. */
typedef struct Lane
{
	ViewScan *scan;
	bool has_ended;
	uint64_t rows;
	MemPool *pool;
	KeyCodes *keys;
	ByteBuf *results; /* for each aggregate, an Accumulated a group */
	uint32_t group_count;
} Lane;

struct Grouping
{
	GroupingRequest request;
	Lane *lanes;
	int lane; /* whose groups are being handed out */
	uint32_t next_group;
	PartialGroup group;
};

Grouping *
grouping_open(MemPool *pool, const GroupingRequest *request)
{
	Grouping *grouping = POOL_NEW(pool, Grouping);

	grouping->request = *request;
	grouping->lanes = POOL_ARRAY(pool, Lane, request->scan_count);
	for (int i = 0; i < request->scan_count; i++)
		grouping->lanes[i] = (Lane){.scan = request->scans[i], .pool = pool_create(pool)};
	grouping->group.keys = POOL_ARRAY(pool, Cell, request->keys.count);
	grouping->group.results = POOL_ARRAY(pool, const Accumulated *, request->aggregate_count);
	return grouping;
}

static void
forget_groups(const GroupingRequest *request, Lane *lane)
{
	pool_reset(lane->pool);
	lane->group_count = 0;
	lane->keys = POOL_ARRAY(lane->pool, KeyCodes, request->keys.count);
	lane->results = POOL_ARRAY(lane->pool, ByteBuf, request->aggregate_count);
	for (int i = 0; i < request->aggregate_count; i++)
		lane->results[i] = buf_new(lane->pool);
}

/* Returns how many groups there are by now. */
static uint32_t
assign_groups(const ColumnList *keys, Lane *lane, const Selection *selection, uint32_t *groups)
{
	uint32_t codes[WINDOW_ROWS];
	const ValueCodes *last = NULL;

	for (int i = 0; i < keys->count; i++)
	{
		ColumnRun run = view_scan_column(lane->scan, keys->columns[i]);
		KeyCodes *key = &lane->keys[i];

		if (key->own == NULL)
			*key = (KeyCodes){value_codes_create(lane->pool, run.entries->width),
							  i > 0 ? value_codes_create(lane->pool, sizeof(uint64_t)) : NULL};
		value_codes_assign(key->own, &run, selection, i > 0 ? codes : groups);
		if (i > 0)
			value_codes_assign_pairs(key->pairs, groups, codes, selection->count);
		last = i > 0 ? key->pairs : key->own;
	}
	return last != NULL ? value_codes_values(last)->count : 1;
}

static void
add_window(const GroupingRequest *request, Lane *lane, const Selection *selection)
{
	uint32_t groups[WINDOW_ROWS];
	uint32_t group_count = assign_groups(&request->keys, lane, selection, groups);
	size_t growth = (group_count - lane->group_count) * sizeof(Accumulated);

	for (int i = 0; i < request->aggregate_count; i++)
	{
		memset(buf_extend(&lane->results[i], growth), 0, growth);
		accumulate(lane->pool, &request->aggregates[i], lane->scan, selection,
				   request->keys.count > 0 ? groups : NULL, (Accumulated *) lane->results[i].data);
	}
	lane->group_count = group_count;
	lane->rows += selection->count;
}

static void
fill_lane(void *arg, size_t index)
{
	const Grouping *grouping = arg;
	const GroupingRequest *request = &grouping->request;
	Lane *lane = &grouping->lanes[index];

	forget_groups(request, lane);
	while (!lane->has_ended &&
		   (lane->group_count == 0 || pool_size(lane->pool) < LESSER(request->memory, MOST_MEMORY)))
	{
		Selection *selection = view_scan_next_window(lane->scan);

		lane->has_ended = selection == NULL;
		if (selection != NULL && request->narrow != NULL)
			request->narrow(request->arg, selection);
		if (selection != NULL && selection->count > 0)
			add_window(request, lane, selection);
	}
}

/* False if every scan has ended. */
static bool
fill_lanes(Grouping *grouping)
{
	int count = grouping->request.scan_count;
	bool all_have_ended = true;

	for (int i = 0; i < count; i++)
		all_have_ended &= grouping->lanes[i].has_ended;
	if (all_have_ended)
		return false;
	if (count == 1)
		fill_lane(grouping, 0);
	else
		parallel_for((size_t) count, fill_lane, grouping);
	grouping->lane = 0;
	return true;
}

static void
describe_group(Grouping *grouping, const Lane *lane, uint32_t number)
{
	for (int i = 0; i < grouping->request.aggregate_count; i++)
		grouping->group.results[i] = (const Accumulated *) lane->results[i].data + number;
	for (int i = grouping->request.keys.count; i-- > 0;)
	{
		const KeyCodes *key = &lane->keys[i];
		uint32_t code = number;

		if (key->pairs != NULL)
		{
			const uint8_t *pair = vector_value(value_codes_values(key->pairs), number).data;

			number = load_u32(pair);
			code = load_u32(pair + sizeof(uint32_t));
		}
		grouping->group.keys[i] = vector_cell(value_codes_values(key->own), code);
	}
}

const PartialGroup *
grouping_next(Grouping *grouping)
{
	while (grouping->next_group == grouping->lanes[grouping->lane].group_count)
	{
		if (grouping->lane + 1 < grouping->request.scan_count)
			grouping->lane++;
		else if (!fill_lanes(grouping))
			return NULL;
		grouping->next_group = 0;
	}
	describe_group(grouping, &grouping->lanes[grouping->lane], grouping->next_group++);
	return &grouping->group;
}

uint64_t
grouping_row_count(const Grouping *grouping)
{
	uint64_t rows = 0;

	for (int i = 0; i < grouping->request.scan_count; i++)
		rows += grouping->lanes[i].rows;
	return rows;
}

/* Counting what a footer describes. */
#include "parquet/metadata.h"

bool
census_add(PageCensus *census, ParquetPageType type, PageEncoding encoding, int64_t pages)
{
	uint32_t i = 0;

	while (i < census->count &&
		   (census->sorts[i].type != type || census->sorts[i].encoding != encoding))
		i++;
	if (i == COUNT_OF(census->sorts))
		return false;
	if (i == census->count)
		census->sorts[census->count++] = (EncodingCount){type, encoding, 0};
	pages += census->sorts[i].pages;
	census->sorts[i].pages = (uint32_t) pages;
	if (pages == 0)
		census->sorts[i] = census->sorts[--census->count];
	return pages >= 0 && pages <= INT32_MAX;
}

uint64_t
census_data_pages(const PageCensus *census, bool only_indexed)
{
	uint64_t pages = 0;

	for (uint32_t i = 0; i < census->count; i++)
	{
		const EncodingCount *sort = &census->sorts[i];

		if ((sort->type == PAGE_DATA_V1 || sort->type == PAGE_DATA_V2) &&
			(!only_indexed || encoding_is_indexed(sort->encoding)))
			pages += sort->pages;
	}
	return pages;
}

uint64_t
row_group_uncompressed_size(const RowGroupMeta *group)
{
	uint64_t size = 0;

	for (uint32_t i = 0; i < group->chunk_count; i++)
		size += group->chunks[i].uncompressed_size;
	return size;
}

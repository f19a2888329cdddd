/* A checksum would stop every change short of the decoders, so the linker routes headers here. */
#include "parquet/metadata.h"

bool real_page_header_parse(Slice bytes,
							ParquetPageHeader *header) __asm__("__real_page_header_parse");
bool wrapped_page_header_parse(Slice bytes,
							   ParquetPageHeader *header) __asm__("__wrap_page_header_parse");

bool
wrapped_page_header_parse(Slice bytes, ParquetPageHeader *header)
{
	bool is_parsed = real_page_header_parse(bytes, header);

	header->has_crc = false;
	return is_parsed;
}

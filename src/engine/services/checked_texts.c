/* Small files of ours: texts that each end in a zero byte, and then their XXH3. */
#include "engine/services/checked_texts.h"

#include "base/hash.h"
#include "storage/storage.h"

Slice
checked_texts_encode(MemPool *pool, Texts head, Texts tail)
{
	ByteBuf bytes = buf_new(pool);

	for (size_t i = 0; i < head.count + tail.count; i++)
	{
		const char *text = i < head.count ? head.texts[i] : tail.texts[i - head.count];

		buf_append(&bytes, text, strlen(text) + 1);
	}

	uint64_t checksum = hash_slice(buf_slice(&bytes), 0);

	buf_append(&bytes, &checksum, sizeof(checksum));
	return buf_slice(&bytes);
}

Texts
checked_texts_read(MemPool *pool, const char *path, const char *format)
{
	Texts found = {0};
	Slice bytes;

	if (!storage_read_file(pool, path, &bytes) || bytes.size <= sizeof(uint64_t))
		return found;
	bytes.size -= sizeof(uint64_t);

	const char *start = (const char *) bytes.data;

	if (load_u64(bytes.data + bytes.size) != hash_slice(bytes, 0) ||
		start[bytes.size - 1] != '\0' || strcmp(start, format) != 0)
		return found;
	for (const char *at = start + strlen(start) + 1; at < start + bytes.size; at += strlen(at) + 1)
		*POOL_PUSH(pool, found.texts, found.count) = at;
	return found;
}

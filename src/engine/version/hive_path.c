/* Folders named column=value. */
#include "engine/version/hive_path.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/value_text.h"

#define NULL_FOLDER_VALUE "__HIVE_DEFAULT_PARTITION__"

/* As in Hive, a percent sign that starts no escape stands for itself. */
static const char *
unescaped(MemPool *pool, const char *text, size_t length)
{
	char *result = pool_strndup(pool, text, length);
	char *to = result;

	for (const char *from = result; *from != '\0'; from++)
	{
		if (from[0] != '%' || !isxdigit((unsigned char) from[1]) ||
			!isxdigit((unsigned char) from[2]))
		{
			*to++ = *from;
			continue;
		}

		char byte = (char) strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);

		if (byte == '\0')
			fail(SQLSTATE_DATA_EXCEPTION, "folder name \"%.*s\" spells a zero byte", (int) length,
				 text);
		*to++ = byte;
		from += 2;
	}
	*to = '\0';
	return result;
}

bool
hive_path_next(MemPool *pool, const char **path, PathValue *value)
{
	while (**path != '\0')
	{
		const char *folder = *path;
		size_t length = strcspn(folder, "/");
		size_t name_length = strcspn(folder, "=/");

		*path += length + (folder[length] == '/');
		if (name_length == 0 || name_length == length)
			continue;
		value->column = unescaped(pool, folder, name_length);
		value->text = unescaped(pool, folder + name_length + 1, length - name_length - 1);
		if (strcmp(value->text, NULL_FOLDER_VALUE) == 0)
			value->text = NULL;
		return true;
	}
	return false;
}

ValueType
hive_path_guess_type(MemPool *pool, const char *text)
{
	static const ValueType guesses[] = {{.kind = KIND_INT64}, {.kind = KIND_DATE}};
	Slice value;

	for (size_t i = 0; i < COUNT_OF(guesses); i++)
		if (value_text_parse(pool, guesses[i], slice_of_text(text), &value))
			return guesses[i];
	return (ValueType){.kind = KIND_STRING};
}

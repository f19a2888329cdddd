/*
 * One setting of a table. An empty value counts as none.
 *
 * Hudi takes a file that was edited by hand literally, and most slips then mean the default. To
 * follow it would misread the table, and to forgive them would disagree with it, so these fail.
 */
#pragma once

#include "hudi/config/properties.h"
#include "hudi/config/table_config.h"

/* Any text. Fails if the key is there only in another letter case. */
const char *setting_text(const Properties *properties, const char *key, const char *fallback);

/* A word, number, path or pattern. Also fails if a blank follows it. */
const char *setting(const Properties *properties, const char *key, const char *fallback);

/* Ignores the value's case. */
bool setting_is(const Properties *properties, const char *key, const char *value);

/* Whether it is the first of the two words, in any case. Fails if it is neither. */
bool setting_choice(const Properties *properties, const char *key, const char *first,
					const char *second, bool fallback);

static inline bool
setting_flag(const Properties *properties, const char *key, bool fallback)
{
	return setting_choice(properties, key, "true", "false", fallback);
}

/* A comma-separated list, in the pool. A ":type" after a name is dropped. */
NameList setting_names(MemPool *pool, const Properties *properties, const char *key);

/* Appends nothing for an empty list. */
void append_names(ByteBuf *to, const char *key, NameList list);

/* What the server's processes tell each other of record indexes, in shared memory. */
#pragma once

/* Rises whenever a stored state of any table may have been replaced under its old name. */
uint64 index_news_replacements(void);
void index_news_note_replacement(void);

/* Whether a process has met a damaged file in the table's index since this was last cleared. */
bool index_news_has_damage(const char *location);
void index_news_clear_damage(const char *location);

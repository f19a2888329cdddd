/* Markers: small files in which a server records what belongs to it. */
#pragma once

#include "hudi/config/properties.h"

/* Durably replaces the file, or makes it and its folder. */
void marker_replace(MemPool *pool, const char *path, const char *text);

bool marker_says(const Properties *properties, const char *key, const char *value);

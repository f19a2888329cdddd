/* Keeping a long timeline that is read often up to date, in place of listing it each time. */
#pragma once

#include "hudi/timeline/timeline.h"

/* What a listing would give now. False if it takes one to tell. */
bool timeline_watch_recall(MemPool *pool, const char *folder, Timeline *timeline);

/* Offers the listing that has followed such a call. */
void timeline_watch_remember(const char *folder, const Timeline *listed);

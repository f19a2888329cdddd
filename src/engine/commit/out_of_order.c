/* Recording which writes complete out of order with a commit of ours. */
#include "engine/commit/out_of_order.h"

/* The earlier writes that are unfinished, and the later ones that have completed. */
void
note_out_of_order(MemPool *pool, CommitMetadata *metadata, InstantTime time,
				  const Timeline *timeline)
{
	ByteBuf list = buf_new(pool);

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (instant_writes_data(at) &&
			(at->state == INSTANT_COMPLETED ? instant_compare(at->time, time) > 0
											: instant_compare(at->time, time) < 0))
		{
			buf_append_text(&list, list.size > 0 ? "," : "");
			buf_append_text(&list, at->time.text);
		}
	if (list.size > 0)
		commit_add_extra(pool, metadata, EXTRA_OUT_OF_ORDER, buf_text(&list));
}

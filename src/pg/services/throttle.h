/* Keeping a worker's service from taking the machine, or holding up other processes. */
#pragma once

/* The location must last until throttle_end(). */
void throttle_begin(const char *location);

void throttle_end(void);

/* Telling the host how far long work has come. The calls are cheap, and safe on any thread. */
#pragma once

#include <stdint.h>

/* `phase` is a short literal, such as "rewriting files". The total counts file groups or files. */
void progress_begin_phase(const char *phase, uint64_t total);

void progress_advance(uint64_t done);

typedef struct ProgressHost
{
	void (*begin_phase)(const char *phase, uint64_t total);
	void (*advance)(uint64_t done);
} ProgressHost;

/* Without one, the calls above do nothing. */
void progress_set_host(const ProgressHost *host);

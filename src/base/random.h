/* Random numbers from the operating system, for names that must not repeat. */
#pragma once

#include <stdint.h>

uint64_t random_number(void);

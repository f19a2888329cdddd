/* Random numbers from the operating system. */
#include "base/random.h"

#include <unistd.h>

#include "base/failure.h"

uint64_t
random_number(void)
{
	uint64_t number;

	if (getentropy(&number, sizeof(number)) != 0)
		fail_errno("could not get a random number");
	return number;
}

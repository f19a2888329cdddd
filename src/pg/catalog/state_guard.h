/* Keeping ordinary roles from writing the extension's own tables. */
#pragma once

void state_guard_install(void);

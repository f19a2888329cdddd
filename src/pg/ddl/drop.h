/* Following a drop, by whatever route it reaches a Hudi table. */
#pragma once

void drop_init(void);

/* After a DROP: fails if it cascaded to a column of a Hudi table, and left the table. */
void drop_refuse_lost_columns(void);

/* After an ALTER TABLE, which drops the stored columns too. */
void drop_forget_lost_columns(void);

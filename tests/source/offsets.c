/* Prints where those fields of a segment's header are that the tests look at or overwrite. */
#include "shm/layout.h"

#include <stdio.h>

#define PRINT(field) printf(#field " %zu\n", offsetof(struct shm_header, field))

int main(void)
{
	PRINT(version);
	PRINT(pid);
	PRINT(used);
	PRINT(news);
	PRINT(clock);
	printf("heap %u\n", SHM_PAGE);
	return 0;
}

#include "libclient/window.h"

#include "base/sys.h"
#include "libclient/client.h"

#include <sys/mman.h>

#define WINDOW_SIZE ((SHM_GATES + (1u << ID_GATE_BITS) + LARGEST_PAGE - 1) & ~(LARGEST_PAGE - 1u))

/* Constant, so that it is not among the data that a conservative collector scans: reading the
 * file's holes would fill them. */
static const uint8_t window[WINDOW_SIZE]
	__attribute__((aligned(LARGEST_PAGE))) = { [SHM_GATES] = SHM_GATE_OFF };
static bool is_open;

const uint8_t *const statd_gates_v1 = window + SHM_GATES;

struct shm_header *window_open(int fd)
{
	shm_store(&is_open, true);
	return sys_map_at((void *)window, sizeof(window), MAP_SHARED | MAP_FIXED, fd, 0);
}

void window_close(void)
{
	if (shm_load(&is_open))
		(void)sys_map_at((void *)window, sizeof(window),
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	shm_store(&is_open, false);
}

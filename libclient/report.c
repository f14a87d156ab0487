#include "libclient/report.h"

#include "shm/pattern.h"
#include "shm/reader.h"
#include "shm/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void report_print(struct process *process)
{
	(void)process;
}

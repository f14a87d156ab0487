/* libclient/report.h: $STATD_REPORT, the program's own totals at exit. */
#pragma once

#include "libclient/process.h"

/* Prints on standard error. It uses malloc(), so it is only for a destructor. */
void report_print(struct client_process *process);

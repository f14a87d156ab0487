/*
 * daemon/store/fault.h: marks each step after which a kill leaves different files behind.
 *
 * In statd it does nothing. The tests link a daemon in which it kills the process.
 */
#pragma once

void fault_point(const char *step);

/* ctl/cmd/commands.h: every command. */
#pragma once

#include "ctl/cli/command.h"

extern const struct command command_attach;
extern const struct command command_backup;
extern const struct command command_check;
extern const struct command command_diff;
extern const struct command command_disable;
extern const struct command command_dump;
extern const struct command command_enable;
extern const struct command command_explain;
extern const struct command command_follow;
extern const struct command command_forget;
extern const struct command command_get;
extern const struct command command_history;
extern const struct command command_list;
extern const struct command command_mmu;
extern const struct command command_report;
extern const struct command command_reset;
extern const struct command command_run;
extern const struct command command_states;
extern const struct command command_status;
extern const struct command command_top;
extern const struct command command_trace;
extern const struct command command_watch;
extern const struct command command_worst;

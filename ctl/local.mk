bin_PROGRAMS += ctl/statctl
ctl_statctl_SOURCES = ctl/main.c
ctl_statctl_LDADD = $(CTL_LIBS)

include ctl/cli/local.mk
include ctl/client/local.mk
include ctl/render/local.mk
include ctl/check/local.mk
include ctl/run/local.mk
include ctl/top/local.mk
include ctl/trace/local.mk
include ctl/cmd/local.mk

completionsdir = $(datadir)/bash-completion/completions
EXTRA_DIST += etc/statctl.bash
nodist_completions_DATA = ctl/completion/statctl
CLEANFILES += ctl/completion/statctl

# Bash finds a completion by the command's own name.
ctl/completion/statctl: etc/statctl.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $(top_srcdir)/etc/statctl.bash >$@

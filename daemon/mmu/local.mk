daemon_libdaemon_a_SOURCES += daemon/mmu/figures.c daemon/mmu/figures.h \
	daemon/mmu/fold.c daemon/mmu/fold.h daemon/mmu/history.c daemon/mmu/history.h \
	daemon/mmu/mmu.c daemon/mmu/mmu.h daemon/mmu/op.c daemon/mmu/owners.c daemon/mmu/pause.c \
	daemon/mmu/pause_list.c daemon/mmu/pause_list.h daemon/mmu/save.c daemon/mmu/sheet.c \
	daemon/mmu/sheet.h daemon/mmu/state.h daemon/mmu/upkeep.c

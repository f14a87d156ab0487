daemon_libdaemon_a_SOURCES += \
	daemon/model/app.c daemon/model/app.h daemon/model/apply.c daemon/model/batch_scope.c \
	daemon/model/batch_scope.h daemon/model/binding.c daemon/model/cell.c daemon/model/cell.h \
	daemon/model/client.c daemon/model/client.h daemon/model/column_cache.c \
	daemon/model/column_cache.h daemon/model/counter.c daemon/model/counter.h \
	daemon/model/expiry.c daemon/model/expiry.h daemon/model/feed.c daemon/model/feed.h \
	daemon/model/feed_series.c daemon/model/handle_map.c daemon/model/handle_map.h \
	daemon/model/kind_rules.c daemon/model/kind_rules.h daemon/model/load.c \
	daemon/model/missing.h daemon/model/mmu.h daemon/model/mmu/feed.c daemon/model/mmu/feed.h \
	daemon/model/mmu/figures.c daemon/model/mmu/figures.h daemon/model/mmu/fold.c \
	daemon/model/mmu/fold.h daemon/model/mmu/history.c daemon/model/mmu/history.h \
	daemon/model/mmu/mmu.c daemon/model/mmu/pause.c daemon/model/mmu/pause_list.c \
	daemon/model/mmu/pause_list.h daemon/model/mmu/records.c daemon/model/mmu/records.h \
	daemon/model/mmu/save.c daemon/model/mmu/save.h daemon/model/mmu/upkeep.c \
	daemon/model/mmu/version1.c daemon/model/model.c daemon/model/model.h \
	daemon/model/exported.c daemon/model/exported.h daemon/model/open_timers.c \
	daemon/model/open_timers.h \
	daemon/model/process.c daemon/model/process.h daemon/model/recent_counters.c \
	daemon/model/recent_counters.h daemon/model/reset.c daemon/model/reset.h \
	daemon/model/room.c daemon/model/room.h daemon/model/save.c daemon/model/saved.c \
	daemon/model/saved.h daemon/model/series.c daemon/model/series.h daemon/model/share.c \
	daemon/model/share.h daemon/model/structures.h daemon/model/thread.c daemon/model/value.c \
	daemon/model/value.h daemon/model/wall_clock.c daemon/model/wall_clock.h \
	daemon/model/worst.c daemon/model/worst.h daemon/model/worst_details.c \
	daemon/model/worst_details.h daemon/query/mmu_json.c daemon/query/mmu_owners.c \
	daemon/query/mmu_owners.h daemon/query/op_mmu.h

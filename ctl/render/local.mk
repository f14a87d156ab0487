ctl_libctl_a_SOURCES += \
	ctl/render/attempts.c ctl/render/cause.c ctl/render/cause.h ctl/render/chart.c \
	ctl/render/chart.h ctl/render/columns.c ctl/render/columns.h ctl/render/figures.c \
	ctl/render/figures.h ctl/render/format.c ctl/render/format.h ctl/render/grid.c \
	ctl/render/grid.h ctl/render/interval.c ctl/render/interval.h ctl/render/kind_table.h \
	ctl/render/mmu.c ctl/render/mmu.h ctl/render/mmu_curve.c ctl/render/outline.c \
	ctl/render/outline.h ctl/render/owner.c ctl/render/owner.h ctl/render/plot.c \
	ctl/render/plot.h ctl/render/range.c ctl/render/range.h ctl/render/ranking.c \
	ctl/render/ranking.h ctl/render/shares.c ctl/render/shares.h \
	ctl/render/ticker.c ctl/render/ticker.h ctl/render/worst.c ctl/render/worst.h

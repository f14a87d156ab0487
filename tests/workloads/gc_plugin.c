/* A plugin that brings the Boehm collector with it, and has a listener of its own. */
#include <gc.h>

static long pauses;

static void on_event(GC_EventType event)
{
	pauses += event == GC_EVENT_POST_START_WORLD;
}

/* Returns how many pauses the listener heard of. */
long collect(void);
long collect(void)
{
	GC_set_on_collection_event(on_event);
	GC_INIT();
	for (int i = 0; i < 5; i++)
		GC_gcollect();
	return GC_get_on_collection_event() == on_event ? pauses : -1;
}

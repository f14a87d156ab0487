/* preload/boehm.h: the pauses of the Boehm collector, if the program uses it. */
#pragma once

/* For the constructor. A collector that is loaded later is met at its GC_init(). */
void boehm_attach_if_linked(void);

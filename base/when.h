/* base/when.h: points in time, as people give them to journalctl. */
#pragma once

#define WHEN_WHY_SIZE 200

/*
 * Reads one of these, in any letter case, as seconds since 1970:
 *
 *     now    -15m    15m ago    +1h    @1773457925
 *     [DAY] [03:12[:05[.5]]] [ZONE]
 *
 * DAY is 2026-03-14, today, yesterday, tomorrow, or a day of the week, which is the last such
 * before today. ZONE is Z, UTC, +01:00, a name of the local zone such as CET, or one such as
 * Europe/Berlin. A local time that summer time skips or repeats is refused.
 *
 * Returns 0, or -EINVAL with the cause in `why`. It may change TZ for a moment, so no other thread
 * may be running.
 */
int when_parse(const char *text, double now, double *ret, char why[WHEN_WHY_SIZE]);

// These only steer the schedule.
#pragma once

#define ap_wait() ((void)0)
#define ap_wait_n(cycles) ((void)(cycles))

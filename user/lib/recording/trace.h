/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A trace: recordings, opened and put on one clock. clocks/open.h works out which
 * machine runs which; timeline/timeline.h then walks the events in order.
 */
#ifndef TSYNC_TRACE_H
#define TSYNC_TRACE_H

#include "../../../uapi/events.h"
#include "../../../uapi/format.h"
#include "line.h"

/* Each counts over a whole trace, since a few bytes of a recording can ask for any of them. */
#define TSYNC_MAX_MACHINES 1024
#define TSYNC_MAX_ALL_CPUS 32768
#define TSYNC_MAX_VCPUS 65536
#define TSYNC_MAX_TASKS (1 << 22)
#define TSYNC_MAX_IRQS (1 << 20)

#define TSYNC_MAX_NESTING 8
#define TSYNC_NAME_SIZE 80

/* How a machine's counter gets onto the timeline, best first. */
enum tsync_method {
	TSYNC_OWN_CLOCK, /* the timeline is this machine's MONOTONIC_RAW */
	TSYNC_EXACT,
	TSYNC_BRACKET,
	TSYNC_PAIRING,
	TSYNC_WALL,
	TSYNC_NR_METHODS,
};

#define TSYNC_DEFAULT_METHODS (1U << TSYNC_EXACT | 1U << TSYNC_BRACKET | 1U << TSYNC_PAIRING)

extern const char *const tsync_method_names[TSYNC_NR_METHODS];

/* The payload of one piece: whole records of one block. */
struct tsync_chunk {
	const u8 *data; /* starts with the block's header if @offset is 0 */
	u32 seq;
	u16 offset;
	u16 length;
};

struct tsync_ring_data {
	TSYNC_VEC(struct tsync_chunk) chunks;
	u64 first_shown; /* earlier records only give context */
	size_t context_chunks;
	bool inherited; /* from before a restore, and not yet cut back to it */
	bool maybe_cut; /* damage follows the last chunk */
};

/* The sync ring's records. @index counts the main ring's records before each. */
struct tsync_sync_record {
	u64 index;
	u64 counter;
	u16 epoch;
};

struct tsync_clock_sample {
	struct tsync_sync_record at; /* its counter is the middle of the reading */
	u64 half_width;
	s64 raw_ns, mono_ns, boot_ns, real_ns, local_ns, sched_ns;
};

struct tsync_pairing {
	struct tsync_sync_record at;
	s64 host_real_ns;
};

/* A beacon as its host saw it. */
struct tsync_sighting {
	struct tsync_sync_record at; /* the exit */
	u64 done; /* the counter at the next entry, if @has_done */
	bool has_done;
	u64 token;
	unsigned int flags;
	struct tsync_cpu *cpu;
	struct tsync_vcpu *vcpu;
};

/* A beacon as its guest sent it. */
struct tsync_beacon {
	struct tsync_sync_record at;
	u64 cycles;
	u64 token;
	const struct tsync_sighting *seen; /* or NULL */
};

/* The records of one CPU from number @first up to the next span's, and their times. */
struct tsync_span {
	u64 first;
	struct tsync_line line;
	s64 limit_ns; /* none is later than this */
	s64 error_ns;
	struct tsync_vcpu *vcpu; /* that ran them, if that is known */
	int epoch; /* the line holds only for blocks of this epoch; -1 for any */
	bool placed; /* if not, their times are unknown */
	bool misfit; /* not placed, though beacons lie on both sides */
	bool ambiguous; /* a clock step lies among them, and @error_ns is its size */
};

/* A stretch of a vCPU's life with one mapping, as its host saw it. */
struct tsync_segment {
	struct tsync_vcpu *vcpu;
	struct tsync_mapping mapping;
	struct tsync_line host_line, line; /* for the host's counter and the guest's */
	s64 error_ns;
	s64 start_ns, last_entry_ns, end_ns;
};

enum tsync_step_kind {
	TSYNC_STEP, /* the counter jumped by @size_ns */
	TSYNC_RESTORE, /* likewise, back to a saved state */
	TSYNC_PAUSE, /* the VMM held the vCPU for @size_ns */
	TSYNC_MIGRATION, /* to another VM, after @size_ns in neither */
	TSYNC_SUSPEND, /* the machine slept for @size_ns */
	TSYNC_NR_STEP_KINDS,
};

struct tsync_step {
	enum tsync_step_kind kind;
	s64 ns;
	s64 size_ns;
};

/* One life of a pid. Each CPU has an idle task of its own, with pid 0. */
struct tsync_task {
	struct tsync_machine *machine;
	u32 serial; /* from 1, in the whole trace */
	u32 pid, tgid;
	short prio; /* the kernel's: below 100 is real-time */
	bool named; /* @comm, @tgid and @prio are known */
	bool dead; /* only an account sets this */
	char comm[TSYNC_COMM_SIZE]; /* as of the current event; untrusted */
	struct tsync_vcpu *vcpu; /* that it last ran, if any */
	union {
		void *user;
		struct {
			s64 cpu_ns,
				stolen_ns; /* an account's, where each event finds them in the cache */
		};
	};
};

struct tsync_vcpu {
	struct tsync_machine *host;

	/* As of the timeline's current event. What most events read fills one line of the cache. */
	struct tsync_cpu *guest_cpu; /* NULL without that guest's recording */
	struct tsync_cpu *running_on; /* the host CPU, during a run */
	struct tsync_task *thread;
	void *user;
	const struct tsync_note *notes; /* those of a calm slice that are yet to be taken */
	s64 left_ns; /* when its latest run ended */
	u64 early; /* guest events outside any run, unless the next starts by @early_until_ns */
	s64 early_until_ns;

	u32 tgid, vm, id; /* @id is KVM's, not the guest's CPU number */
	u32 pid; /* of its thread */
	enum tsync_isa isa;
	bool unmapped; /* the host could not read its mapping */
	bool in_vmm; /* while segments are collected */
	s64 in_vmm_since_ns;
	TSYNC_VEC(struct tsync_segment) segments; /* only if a guest of @host is given */
	TSYNC_VEC(struct tsync_step) pauses;
};

/* Before its oldest record, in a loss and after its last watermark, a CPU is unknown. */
enum tsync_coverage {
	TSYNC_UNKNOWN,
	TSYNC_KNOWN,
	TSYNC_OFFLINE
};

/* What a walk of the timeline found on one CPU. */
struct tsync_tally {
	u64 shown;
	u64 decoded, lost; /* records, in all its rings */
	u64 earlier; /* written before the recording began */
	u64 left_out; /* not covered by the host's recording, or by any clock sample */
	u64 outside; /* not within a run of their vCPU */
	u64 ambiguous;
	s64 error_ns; /* the largest among the others shown */
	s64 first_ns, last_ns; /* of its coverage, if @shown */
};

struct tsync_cpu {
	struct tsync_machine *machine;

	/* As of the timeline's current event. What most events read fills one line of the cache. */
	void *user;
	struct tsync_task *current; /* NULL without the sched group */
	struct tsync_vcpu *vcpu; /* that runs this CPU, if it is a guest's */
	struct tsync_vcpu *carrier; /* @vcpu, only while it is seen to run this CPU */
	struct tsync_vcpu *running; /* as a host: @stated, during a run */
	enum tsync_coverage coverage;
	bool recording;
	struct tsync_tally tally;
	struct tsync_task *idle;
	struct tsync_vcpu *stated; /* as a host: the vCPU that its kvm records are about */
	unsigned int groups, sample_hz;

	unsigned int id;
	struct tsync_ring_data rings[TSYNC_NR_RINGS];
	TSYNC_VEC(struct tsync_clock_sample) samples;
	TSYNC_VEC(struct tsync_pairing) pairings;
	TSYNC_VEC(struct tsync_sighting) sightings;
	TSYNC_VEC(struct tsync_beacon) beacons;
	bool starts_offline;

	enum tsync_method method;
	TSYNC_VEC(struct tsync_span) spans; /* the first starts at record 0 */
	TSYNC_VEC(struct tsync_step) steps; /* in time order */
	TSYNC_VEC(const struct tsync_segment *) segments; /* with TSYNC_EXACT */
	u64 beacons_matched;
	u64 beacons_contested; /* also claimed by a VM that did not send them */
	u64 beacons_wrong; /* that contradict the exact mapping */
};

struct tsync_file {
	const char *path;
	const u8 *data;
	size_t size, mapped;
	u64 damaged_bytes;
	bool cut; /* it ends inside a piece */
	TSYNC_VEC(const struct tsync_piece *) notes; /* pieces of kinds that belong to no ring */
};

/* One recording; or, of a guest that was restored while it streamed, one life. */
struct tsync_machine {
	struct tsync_trace *trace;
	unsigned int index; /* in @trace */
	const struct tsync_file *file;
	u8 session[TSYNC_SESSION_SIZE];
	/* All three are untrusted. The name is the host name, made unique. */
	char name[TSYNC_NAME_SIZE], release[TSYNC_NAME_SIZE], arch[TSYNC_NAME_SIZE];
	u64 counter_hz;
	unsigned int online_cpus;
	bool is_guest; /* by its own account */
	TSYNC_VEC(struct tsync_cpu *) cpus; /* those recorded, by rising id */
	struct tsync_map cpu_map;
	TSYNC_VEC(struct tsync_vcpu *) vcpus; /* that it runs */
	struct tsync_map vcpu_map;
	bool has_watermark;
	s64 first_watermark_ns, last_watermark_ns; /* MONOTONIC_RAW */

	struct tsync_machine *host; /* the first, if it migrated; NULL if none is given */
	unsigned int depth; /* of nesting below the machines that have no host */
	enum tsync_method method; /* the worst among its CPUs */
	bool has_segments;
	bool has_holes; /* its kvm records are not complete from first to last */

	/* As of the timeline's current event. */
	TSYNC_VEC(struct tsync_task *) tasks;
	struct tsync_map task_map; /* by pid */
	struct tsync_task **recent; /* a cache of that, by the bits of a pid in @recent_mask */
	u32 recent_mask;
	struct tsync_map irq_names;
	struct tsync_pool pool; /* holds the tasks and those names */
	unsigned int blind_cpus; /* on which a vCPU could run unseen */
	void *user;
};

struct tsync_trace {
	TSYNC_VEC(struct tsync_file *) files;
	TSYNC_VEC(struct tsync_machine *) machines; /* each host before its guests */
	bool wall_clock; /* times are the host's REALTIME, for a guest alone with pairing */
	u64 size; /* of all files */
	struct tsync_pool pool; /* holds the CPUs and vCPUs */
	size_t nr_cpus, nr_vcpus, nr_tasks, nr_irqs;
	struct tsync_map foreseen; /* events of new tasks, by machine and pid */
};

/* The time of a sync record, or of another @counter near it. False if it has none. */
bool tsync_sync_time(const struct tsync_cpu *cpu, const struct tsync_sync_record *at, u64 counter,
		     s64 *ns);
/* A machine's MONOTONIC_RAW on the timeline, by way of its nearest clock sample. */
bool tsync_raw_time(const struct tsync_machine *machine, s64 raw_ns, s64 *ns);
const struct tsync_span *tsync_span_at(const struct tsync_cpu *cpu, u64 index);
int tsync_clear_spans(struct tsync_cpu *cpu);
int tsync_add_span(struct tsync_cpu *cpu, const struct tsync_span *span);

/* A vCPU by the PID, TGID, VM and ID fields of a record. The second creates it if need be. */
struct tsync_vcpu *tsync_vcpu_find(const struct tsync_machine *host, const u64 *fields);
struct tsync_vcpu *tsync_vcpu_get(struct tsync_machine *host, const u64 *fields);

#endif

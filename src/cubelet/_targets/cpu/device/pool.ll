; The thread pool. A launch is a job on its caller's stack. The caller works on it, and offers it
; to the workers whenever no other job has them. `pool.py` adds `@now`, a clock in nanoseconds,
; and the functions of `float_mode.py`.

; 0 entry, 1 scratch bytes, 2 grain: the fewest tasks worth claiming, 3 batch: the tasks that run
; best together, which a thread claims at once if that leaves enough for the others
%Plan = type { ptr, i64, i64, i64 }

; 0 first task, 1 end, 2 the most threads to use, 3 the time after which no more tasks should start
%Range = type { i64, i64, i64, i64 }

; 0 next task, 1 padding (the counter has a cache line to itself), 2 tasks, 3 plan, 4 slots,
; 5 reports, 6 threads, 7 out of memory, 8 interrupted, 9 the threads that have joined
%Job = type { i64, [7 x i64], i64, ptr, ptr, ptr, i64, i32, i32, i64 }

; One for each thread on a job. The kernel knows the first three fields.
; 0 the function that it polls, 1 whether it must stop, 2 the work to do between polls, 3 job,
; 4 Python's state of this thread if it handles signals, 5 when to handle them next, 6 when it last
; polled, 7 its number in the job, which is 0 for the caller
%Watch = type { ptr, i64, i64, ptr, ptr, i64, i64, i64 }

; 0 state, 1 job, 2 taken by a caller, 3 the lock that caller sleeps on, 4 count, 5 workers
; The state is 1 while the job is open to workers, plus 2 while its caller sleeps, plus 4 for
; each worker inside it.
%Pool = type { i64, ptr, i64, ptr, i64, [0 x %Worker] }

; asleep, the lock it sleeps on, pool
%Worker = type { i64, ptr, ptr }

declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)
declare i32 @PyThread_start_new_thread(ptr, ptr)
declare ptr @PyMem_RawMalloc(i64)
declare ptr @PyMem_RawCalloc(i64, i64)
declare void @PyMem_RawFree(ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)

; A lock that is already held, so that acquiring it sleeps until another thread releases it.
define internal ptr @held_lock() {
  %lock = call ptr @PyThread_allocate_lock()
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  ret ptr %lock
}

; Spins for up to 100 microseconds until the state's lowest bit is set, or with `%for_idle` until
; the state is zero. Tells whether that happened.
define internal i1 @spin(ptr %pool, i1 %for_idle) {
entry:
  %began = call i64 @now()
  %deadline = add i64 %began, 100000
  br label %look
look:
  %state = load atomic i64, ptr %pool acquire, align 8
  %is_open = trunc i64 %state to i1
  %is_idle = icmp eq i64 %state, 0
  %happened = select i1 %for_idle, i1 %is_idle, i1 %is_open
  br i1 %happened, label %done, label %wait
wait:
  %time = call i64 @now()
  %again = icmp slt i64 %time, %deadline
  br i1 %again, label %look, label %done
done:
  ret i1 %happened
}

; Wakes two sleeping workers. Each that finds work wakes two more.
define internal void @wake(ptr %pool) {
entry:
  %count.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %count = load i64, ptr %count.at
  br label %next
next:
  %index = phi i64 [0, %entry], [%following, %look], [%following, %claim], [%following, %rouse]
  %woken = phi i64 [0, %entry], [%woken, %look], [%woken, %claim], [%more, %rouse]
  %exists = icmp slt i64 %index, %count
  %wanted = icmp slt i64 %woken, 2
  %go = and i1 %exists, %wanted
  br i1 %go, label %look, label %done
look:
  %following = add i64 %index, 1
  %worker = getelementptr %Pool, ptr %pool, i32 0, i32 5, i64 %index
  %seen = load atomic i64, ptr %worker seq_cst, align 8
  %seems_asleep = trunc i64 %seen to i1
  br i1 %seems_asleep, label %claim, label %next
claim:
  %was = atomicrmw xchg ptr %worker, i64 0 seq_cst
  %is_ours = trunc i64 %was to i1
  br i1 %is_ours, label %rouse, label %next
rouse:
  %lock.at = getelementptr %Worker, ptr %worker, i32 0, i32 1
  %lock = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %lock)
  %more = add i64 %woken, 1
  br label %next
done:
  ret void
}

; Opens a job to the workers, unless another has them. Tells whether it did.
define internal i1 @offer(ptr %pool, ptr %job, i64 %most) {
entry:
  %taken.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %was = atomicrmw xchg ptr %taken.at, i64 1 acquire
  %is_ours = icmp eq i64 %was, 0
  br i1 %is_ours, label %open, label %done
open:
  %count.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %count = load i64, ptr %count.at
  %all = add i64 %count, 1
  %threads = call i64 @llvm.smin.i64(i64 %all, i64 %most)
  %threads.at = getelementptr %Job, ptr %job, i32 0, i32 6
  store i64 %threads, ptr %threads.at
  %job.at = getelementptr %Pool, ptr %pool, i32 0, i32 1
  store ptr %job, ptr %job.at
  store atomic i64 1, ptr %pool seq_cst, align 8
  call void @wake(ptr %pool)
  br label %done
done:
  ret i1 %is_ours
}

; Closes the job, waits for the workers inside it and gives the pool up.
define internal void @withdraw(ptr %pool, ptr %watch) {
entry:
  atomicrmw and ptr %pool, i64 -2 seq_cst
  %is_idle = call i1 @spin(ptr %pool, i1 true)
  br i1 %is_idle, label %done, label %announce
announce:
  %inside = atomicrmw or ptr %pool, i64 2 seq_cst
  %all_left = icmp eq i64 %inside, 0
  br i1 %all_left, label %done, label %sleep
sleep:
  %lock.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %lock = load ptr, ptr %lock.at
  call void @poll(ptr %watch)
  %status = call i32 @PyThread_acquire_lock_timed(ptr %lock, i64 20000, i32 0)
  %was_woken = icmp eq i32 %status, 1
  br i1 %was_woken, label %done, label %sleep
done:
  store atomic i64 0, ptr %pool seq_cst, align 8
  %taken.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  store atomic i64 0, ptr %taken.at release, align 8
  ret void
}

; Leaves no task to claim.
define internal void @cancel(ptr %job) {
  %tasks.at = getelementptr %Job, ptr %job, i32 0, i32 2
  %tasks = load i64, ptr %tasks.at
  store atomic i64 %tasks, ptr %job monotonic, align 8
  ret void
}

define internal void @watch(ptr %watch, ptr %job, ptr %python, i64 %number) {
  store ptr @poll, ptr %watch
  %number.at = getelementptr %Watch, ptr %watch, i32 0, i32 7
  store i64 %number, ptr %number.at
  %stop.at = getelementptr %Watch, ptr %watch, i32 0, i32 1
  store i64 0, ptr %stop.at
  %job.at = getelementptr %Watch, ptr %watch, i32 0, i32 3
  store ptr %job, ptr %job.at
  %python.at = getelementptr %Watch, ptr %watch, i32 0, i32 4
  store ptr %python, ptr %python.at
  %due.at = getelementptr %Watch, ptr %watch, i32 0, i32 5
  store i64 0, ptr %due.at
  %interval.at = getelementptr %Watch, ptr %watch, i32 0, i32 2
  store i64 1023, ptr %interval.at
  %polled.at = getelementptr %Watch, ptr %watch, i32 0, i32 6
  store i64 0, ptr %polled.at
  ret void
}

; Runs Python's signal handlers every 20 milliseconds, if this thread handles signals. Once one has
; raised an exception, it tells each thread that polls to stop.
;
; A kernel does not know how long its inner loops take, so the work between polls follows the clock:
; it grows while they come within a millisecond, and otherwise starts again from the least.
define internal void @poll(ptr %watch) {
entry:
  %job.at = getelementptr %Watch, ptr %watch, i32 0, i32 3
  %job = load ptr, ptr %job.at
  %interrupted.at = getelementptr %Job, ptr %job, i32 0, i32 8
  %python.at = getelementptr %Watch, ptr %watch, i32 0, i32 4
  %python = load ptr, ptr %python.at
  %time.now = call i64 @now()
  %polled.at = getelementptr %Watch, ptr %watch, i32 0, i32 6
  %polled = load i64, ptr %polled.at
  store i64 %time.now, ptr %polled.at
  %gap = sub i64 %time.now, %polled
  %was_soon = icmp slt i64 %gap, 1000000
  %interval.at = getelementptr %Watch, ptr %watch, i32 0, i32 2
  %interval = load i64, ptr %interval.at
  %longer = shl i64 %interval, 2
  %capped = call i64 @llvm.smin.i64(i64 %longer, i64 65536)
  %adjusted = select i1 %was_soon, i64 %capped, i64 1023
  store i64 %adjusted, ptr %interval.at
  %listens = icmp ne ptr %python, null
  br i1 %listens, label %time, label %done
time:
  %due.at = getelementptr %Watch, ptr %watch, i32 0, i32 5
  %due = load i64, ptr %due.at
  %is_due = icmp sge i64 %time.now, %due
  br i1 %is_due, label %postpone, label %done
postpone:
  %later = add i64 %time.now, 20000000
  store i64 %later, ptr %due.at
  %is_first = icmp eq i64 %due, 0
  br i1 %is_first, label %done, label %listen
listen:
  call void @PyEval_RestoreThread(ptr %python)
  %status = call i32 @PyErr_CheckSignals()
  call ptr @PyEval_SaveThread()
  %raised = icmp ne i32 %status, 0
  br i1 %raised, label %interrupt, label %done
interrupt:
  store ptr null, ptr %python.at
  store atomic i32 1, ptr %interrupted.at monotonic, align 4
  call void @cancel(ptr %job)
  br label %done
done:
  %interrupted = load atomic i32, ptr %interrupted.at monotonic, align 4
  %stop = zext i32 %interrupted to i64
  %stop.at = getelementptr %Watch, ptr %watch, i32 0, i32 1
  store i64 %stop, ptr %stop.at
  ret void
}

; Claims and runs chunks of tasks, in increasing order, for about 20 milliseconds. Tells whether
; tasks are left.
;
; A chunk is at most a share of what remains, so that the threads end together, and at most
; `%limit.at`, which follows the clock to keep a chunk between 0.1 and 2 milliseconds.
define internal i1 @work(ptr %job, ptr %limit.at, ptr %watch) {
entry:
  %tasks.at = getelementptr %Job, ptr %job, i32 0, i32 2
  %tasks = load i64, ptr %tasks.at
  %plan.at = getelementptr %Job, ptr %job, i32 0, i32 3
  %plan = load ptr, ptr %plan.at
  %slots.at = getelementptr %Job, ptr %job, i32 0, i32 4
  %slots = load ptr, ptr %slots.at
  %reports.at = getelementptr %Job, ptr %job, i32 0, i32 5
  %reports = load ptr, ptr %reports.at
  %threads.at = getelementptr %Job, ptr %job, i32 0, i32 6
  %threads = load i64, ptr %threads.at
  %shares = shl i64 %threads, 1
  %kernel = load ptr, ptr %plan
  %grain.at = getelementptr %Plan, ptr %plan, i32 0, i32 2
  %least = load i64, ptr %grain.at
  %batch.at = getelementptr %Plan, ptr %plan, i32 0, i32 3
  %batch = load i64, ptr %batch.at
  ; The largest piece within a batch of which all threads can have equally many.
  %last = sub i64 %tasks, 1
  %layer = mul i64 %batch, %threads
  %more_layers = sdiv i64 %last, %layer
  %layers = add i64 %more_layers, 1
  %pieces = mul i64 %layers, %threads
  %more_tasks = sdiv i64 %last, %pieces
  %piece = add i64 %more_tasks, 1
  %grain = call i64 @llvm.smax.i64(i64 %least, i64 %piece)
  %bytes.at = getelementptr %Plan, ptr %plan, i32 0, i32 1
  %bytes = load i64, ptr %bytes.at
  %padded = add i64 %bytes, 64
  %needs_memory = icmp ne i64 %bytes, 0
  br i1 %needs_memory, label %allocate, label %begin
allocate:
  %allocated = call ptr @PyMem_RawMalloc(i64 %padded)
  %no_memory = icmp eq ptr %allocated, null
  br i1 %no_memory, label %fail, label %begin
begin:
  %memory = phi ptr [null, %entry], [%allocated, %allocate]
  %address = ptrtoint ptr %memory to i64
  %negated = sub i64 0, %address
  %padding = and i64 %negated, 63
  %scratch = getelementptr i8, ptr %memory, i64 %padding
  %began = call i64 @now()
  %deadline = add i64 %began, 20000000
  br label %claim
fail:
  %failed.at = getelementptr %Job, ptr %job, i32 0, i32 7
  store atomic i32 1, ptr %failed.at monotonic, align 4
  call void @cancel(ptr %job)
  ret i1 false
claim:
  %before = phi i64 [%began, %begin], [%after, %run]
  %seen = load atomic i64, ptr %job monotonic, align 8
  %remaining = sub i64 %tasks, %seen
  %share = sdiv i64 %remaining, %shares
  %limit = load i64, ptr %limit.at
  %capped = call i64 @llvm.smin.i64(i64 %share, i64 %limit)
  %odd = srem i64 %capped, %batch
  %whole = sub i64 %capped, %odd
  %size = call i64 @llvm.smax.i64(i64 %whole, i64 %grain)
  %first = atomicrmw add ptr %job, i64 %size monotonic
  %got_some = icmp slt i64 %first, %tasks
  br i1 %got_some, label %run, label %done
run:
  %beyond = add i64 %first, %size
  %end = call i64 @llvm.smin.i64(i64 %beyond, i64 %tasks)
  call void %kernel(ptr %slots, i64 %first, i64 %end, ptr %scratch, ptr %reports, ptr %watch)
  %after = call i64 @now()
  %took = sub i64 %after, %before
  %was_short = icmp slt i64 %took, 100000
  %was_long = icmp sgt i64 %took, 2000000
  %larger = shl i64 %size, 2
  %smaller = lshr i64 %size, 2
  %kept = select i1 %was_long, i64 %smaller, i64 %size
  %adjusted = select i1 %was_short, i64 %larger, i64 %kept
  store i64 %adjusted, ptr %limit.at
  %has_time = icmp slt i64 %after, %deadline
  br i1 %has_time, label %claim, label %done
done:
  call void @PyMem_RawFree(ptr %memory)
  ret i1 %got_some
}

; A worker's whole life. It has no Python thread state, so the interpreter's exit ignores it.
define internal void @serve(ptr %worker) {
entry:
  %limit = alloca i64
  %watch = alloca %Watch
  call i64 @enter_default_mode()
  %lock.at = getelementptr %Worker, ptr %worker, i32 0, i32 1
  %lock = load ptr, ptr %lock.at
  %pool.at = getelementptr %Worker, ptr %worker, i32 0, i32 2
  %pool = load ptr, ptr %pool.at
  br label %idle
idle:
  %offered = call i1 @spin(ptr %pool, i1 false)
  br i1 %offered, label %knock, label %announce
announce:
  ; Look once more after saying so, or a job offered just now would wake nobody.
  store atomic i64 1, ptr %worker seq_cst, align 8
  %last_look = load atomic i64, ptr %pool seq_cst, align 8
  %just_opened = trunc i64 %last_look to i1
  br i1 %just_opened, label %retract, label %sleep
retract:
  %was = atomicrmw xchg ptr %worker, i64 0 seq_cst
  %unnoticed = trunc i64 %was to i1
  br i1 %unnoticed, label %idle, label %sleep
sleep:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %idle
knock:
  %state = load atomic i64, ptr %pool monotonic, align 8
  %open = or i64 %state, 1
  %joined = add i64 %open, 4
  %swap = cmpxchg ptr %pool, i64 %open, i64 %joined seq_cst monotonic
  %is_inside = extractvalue { i64, i1 } %swap, 1
  br i1 %is_inside, label %inside, label %idle
inside:
  %job.at = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %job = load ptr, ptr %job.at
  store i64 0, ptr %limit
  %joined.at = getelementptr %Job, ptr %job, i32 0, i32 9
  %number = atomicrmw add ptr %joined.at, i64 1 monotonic
  call void @watch(ptr %watch, ptr %job, ptr null, i64 %number)
  %threads.at = getelementptr %Job, ptr %job, i32 0, i32 6
  %threads = load i64, ptr %threads.at
  %is_wanted = icmp slt i64 %number, %threads
  %next = load atomic i64, ptr %job monotonic, align 8
  %tasks.at = getelementptr %Job, ptr %job, i32 0, i32 2
  %tasks = load i64, ptr %tasks.at
  %has_tasks = icmp slt i64 %next, %tasks
  %helps = and i1 %is_wanted, %has_tasks
  br i1 %helps, label %recruit, label %leave
recruit:
  call void @wake(ptr %pool)
  br label %busy
busy:
  %more = call i1 @work(ptr %job, ptr %limit, ptr %watch)
  br i1 %more, label %busy, label %leave
leave:
  atomicrmw and ptr %pool, i64 -2 seq_cst
  %left = atomicrmw sub ptr %pool, i64 4 seq_cst
  %is_awaited = icmp eq i64 %left, 6
  br i1 %is_awaited, label %notify, label %idle
notify:
  %caller.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %caller = load ptr, ptr %caller.at
  call void @PyThread_release_lock(ptr %caller)
  br label %idle
}

; A pool with `%count` workers, or null.
define ptr @start(i64 %count) {
entry:
  %end = getelementptr %Pool, ptr null, i32 0, i32 5, i64 %count
  %bytes = ptrtoint ptr %end to i64
  %pool = call ptr @PyMem_RawCalloc(i64 1, i64 %bytes)
  %no_memory = icmp eq ptr %pool, null
  br i1 %no_memory, label %fail, label %fill
fill:
  %caller = call ptr @held_lock()
  %caller.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  store ptr %caller, ptr %caller.at
  %count.at = getelementptr %Pool, ptr %pool, i32 0, i32 4
  store i64 %count, ptr %count.at
  br label %next
next:
  %index = phi i64 [0, %fill], [%following, %spawn]
  %more = icmp slt i64 %index, %count
  br i1 %more, label %spawn, label %done
spawn:
  %worker = getelementptr %Pool, ptr %pool, i32 0, i32 5, i64 %index
  %lock = call ptr @held_lock()
  %lock.at = getelementptr %Worker, ptr %worker, i32 0, i32 1
  store ptr %lock, ptr %lock.at
  %pool.at = getelementptr %Worker, ptr %worker, i32 0, i32 2
  store ptr %pool, ptr %pool.at
  ; The result is a C long, of which every system returns at least these bits.
  %thread = call i32 @PyThread_start_new_thread(ptr @serve, ptr %worker)
  %following = add i64 %index, 1
  %refused = icmp eq i32 %thread, -1
  br i1 %refused, label %fail, label %next
fail:
  ret ptr null
done:
  ret ptr %pool
}

; Runs the tasks in a range without the GIL, alone if `%pool` is null, and moves the range's start
; past those that ran. `%python` is the caller's thread state if it handles signals. The result is 1
; if memory ran out, plus 2 if a signal handler raised an exception. Either way no thread is still
; running the kernel.
define i64 @share(ptr %pool, ptr %plan, ptr %slots, ptr %range, ptr %reports, ptr %python) {
entry:
  %job = alloca %Job, align 64
  %limit = alloca i64
  %watch = alloca %Watch
  store i64 0, ptr %limit
  %first = load i64, ptr %range
  store i64 %first, ptr %job
  %end.at = getelementptr %Range, ptr %range, i32 0, i32 1
  %end = load i64, ptr %end.at
  %tasks.at = getelementptr %Job, ptr %job, i32 0, i32 2
  store i64 %end, ptr %tasks.at
  %plan.at = getelementptr %Job, ptr %job, i32 0, i32 3
  store ptr %plan, ptr %plan.at
  %slots.at = getelementptr %Job, ptr %job, i32 0, i32 4
  store ptr %slots, ptr %slots.at
  %reports.at = getelementptr %Job, ptr %job, i32 0, i32 5
  store ptr %reports, ptr %reports.at
  %threads.at = getelementptr %Job, ptr %job, i32 0, i32 6
  store i64 1, ptr %threads.at
  %failed.at = getelementptr %Job, ptr %job, i32 0, i32 7
  store i32 0, ptr %failed.at
  %interrupted.at = getelementptr %Job, ptr %job, i32 0, i32 8
  store i32 0, ptr %interrupted.at
  %joined.at = getelementptr %Job, ptr %job, i32 0, i32 9
  store i64 1, ptr %joined.at
  %most.at = getelementptr %Range, ptr %range, i32 0, i32 2
  %most = load i64, ptr %most.at
  %deadline.at = getelementptr %Range, ptr %range, i32 0, i32 3
  %has_pool = icmp ne ptr %pool, null
  call void @watch(ptr %watch, ptr %job, ptr %python, i64 0)
  br label %again
again:
  %had_workers = phi i1 [false, %entry], [%has_workers, %pause]
  %lacks_workers = xor i1 %had_workers, true
  %wants_workers = and i1 %has_pool, %lacks_workers
  br i1 %wants_workers, label %ask, label %busy
ask:
  %granted = call i1 @offer(ptr %pool, ptr %job, i64 %most)
  br label %busy
busy:
  %has_workers = phi i1 [%had_workers, %again], [%granted, %ask]
  %more = call i1 @work(ptr %job, ptr %limit, ptr %watch)
  br i1 %more, label %pause, label %finish
pause:
  call void @poll(ptr %watch)
  %time = call i64 @now()
  %deadline = load atomic i64, ptr %deadline.at monotonic, align 8
  %has_time = icmp slt i64 %time, %deadline
  br i1 %has_time, label %again, label %finish
finish:
  %unclaimed = atomicrmw xchg ptr %job, i64 %end monotonic
  %reached = call i64 @llvm.smin.i64(i64 %unclaimed, i64 %end)
  store i64 %reached, ptr %range
  br i1 %has_workers, label %wait, label %done
wait:
  call void @withdraw(ptr %pool, ptr %watch)
  br label %done
done:
  %failed = load i32, ptr %failed.at
  %interrupted = load i32, ptr %interrupted.at
  %twice = shl i32 %interrupted, 1
  %both = or i32 %failed, %twice
  %status = zext i32 %both to i64
  ret i64 %status
}

; Runs a launch, alone if `%pool` is null. It is called with the GIL, and releases it meanwhile.
; The lowest bit of `%flags` says whether this thread handles signals. It returns 1 if memory ran
; out, and leaves an exception set if a signal handler raised one.
define i32 @run(ptr %pool, ptr %plan, ptr %slots, i64 %tasks, ptr %reports, i32 %flags) {
  %range = alloca %Range
  store %Range { i64 0, i64 0, i64 u0x7FFFFFFF, i64 u0x7FFFFFFFFFFFFFFF }, ptr %range
  %end.at = getelementptr %Range, ptr %range, i32 0, i32 1
  store i64 %tasks, ptr %end.at
  %mode = call i64 @enter_default_mode()
  %listens = trunc i32 %flags to i1
  %python = call ptr @PyEval_SaveThread()
  %listener = select i1 %listens, ptr %python, ptr null
  %status = call i64 @share(ptr %pool, ptr %plan, ptr %slots, ptr %range, ptr %reports, ptr %listener)
  call void @PyEval_RestoreThread(ptr %python)
  call void @restore_mode(i64 %mode)
  %narrow = trunc i64 %status to i32
  %failed = and i32 %narrow, 1
  ret i32 %failed
}

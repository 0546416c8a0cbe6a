-- A dump of a file that the code of format 1 wrote. It never changes.
BEGIN TRANSACTION;
CREATE TABLE attempts (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        target INTEGER NOT NULL,
        attempt INTEGER NOT NULL,
        unit INTEGER NOT NULL,
        finding TEXT NOT NULL,
        seconds REAL NOT NULL,
        evidence TEXT,
        void TEXT NOT NULL,
        PRIMARY KEY (run, number, target, attempt)
    ) WITHOUT ROWID;
INSERT INTO "attempts" VALUES(1,0,0,0,1,'{"outcome":"pass","kernel":"k","bound_used":0.1,"time_us":2.0,"flops":1000,"timings":[{"kernel":"k","median_us":2.0,"spread":0.01,"laps":50,"nbytes":64,"host_clock":false,"source":"s"}],"source":"s"}',0.5,NULL,'');
INSERT INTO "attempts" VALUES(1,1,0,0,1,'{"outcome":"fail","message":"wrong","kernel":"k","source":"s"}',0.5,NULL,'');
INSERT INTO "attempts" VALUES(1,1,0,1,1,'{"outcome":"pass","kernel":"k","source":"s"}',0.5,NULL,'');
INSERT INTO "attempts" VALUES(1,2,0,0,1,'{"outcome":"fail","message":"8 of 32 wrong","kernel":"k","diagnosis":{"pattern":"axis_tail","worst":[{"index":[0,7],"expected":"1.5","got":"0","bound":"1e-06"}],"picture":["......+#","......+#","......+#","......+#"]}}',0.5,NULL,'');
CREATE TABLE cases (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        id TEXT NOT NULL,
        suite TEXT NOT NULL,
        allow_unimplemented INTEGER NOT NULL,
        payload BLOB,
        PRIMARY KEY (run, number)
    ) WITHOUT ROWID;
INSERT INTO "cases" VALUES(1,0,'s/a','s',0,NULL);
INSERT INTO "cases" VALUES(1,1,'s/b','s',0,NULL);
INSERT INTO "cases" VALUES(1,2,'s/c','s',0,NULL);
INSERT INTO "cases" VALUES(1,3,'s/d','s',0,NULL);
CREATE TABLE contexts (
        hash TEXT PRIMARY KEY,
        record TEXT NOT NULL
    );
INSERT INTO "contexts" VALUES('44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a','{}');
CREATE TABLE payloads (
        hash BLOB PRIMARY KEY,
        data BLOB NOT NULL
    );
CREATE TABLE pruned (
        id TEXT PRIMARY KEY
    ) WITHOUT ROWID;
CREATE TABLE results (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        target INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        verdict TEXT NOT NULL,
        decisive INTEGER NOT NULL,
        serial INTEGER NOT NULL,  -- From 1, in the order in which the run's results came.
        PRIMARY KEY (run, number, target)
    ) WITHOUT ROWID;
INSERT INTO "results" VALUES(1,0,0,'pass','ok',0,1);
INSERT INTO "results" VALUES(1,1,0,'fail','flaky',0,2);
INSERT INTO "results" VALUES(1,2,0,'fail','new_failure',0,3);
CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        started REAL NOT NULL,
        schedule TEXT,
        epoch INTEGER NOT NULL,
        cancelled INTEGER NOT NULL DEFAULT 0,
        record TEXT NOT NULL
    );
INSERT INTO "runs" VALUES(1,'000-run',1700000000.0,NULL,0,0,'{"id":"000-run","request":{"selection":{"sources":["made-up"]},"mode":"perf"},"release":"0","farm":null,"host":"elsewhere","pid":0,"started":1700000000.0,"finished":1700000060.0,"targets":[{"number":0,"title":"Card (vendor-cl)","model":"vendor-cl-card","driver":"1.0"}],"parts":[{"request":{"selection":{"sources":["made-up"]},"mode":"perf"},"targets":[0],"suites":{"s":4},"context":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}]}');
CREATE TABLE units (
        key INTEGER PRIMARY KEY,
        record TEXT NOT NULL UNIQUE
    );
INSERT INTO "units" VALUES(1,'{"worker":"w","ordinal":0,"facts":{"name":"Card","kind":"gpu","vendor":"Vendor","platform":"Vendor CL","platform_version":"OpenCL 3.0","driver":"1.0","compute_units":1,"memory":4294967296,"max_allocation":1073741824,"alignment":128,"capabilities":[],"subgroup_sizes":[],"max_group_size":256},"host":"host","tags":[],"accepts_kernels":false,"platform":"","backends":[],"build_options":[],"programs":[],"executors":1,"release":"","protocol":1}');
CREATE INDEX runs_by_age ON runs (started);
CREATE INDEX cases_with_payloads ON cases (id, run) WHERE payload IS NOT NULL;
CREATE UNIQUE INDEX results_by_serial ON results (run, serial)
    ;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
PRAGMA user_version = 1;

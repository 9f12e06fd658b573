BEGIN TRANSACTION;
CREATE TABLE activations (
	id INTEGER NOT NULL, 
	library_id INTEGER NOT NULL, 
	created VARCHAR NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(library_id) REFERENCES libraries (id)
);
INSERT INTO "activations" VALUES(1,1,'2027-01-02T19:25:51+00:00');
INSERT INTO "activations" VALUES(2,2,'2027-01-02T19:25:51+00:00');
INSERT INTO "activations" VALUES(3,3,'2027-01-02T19:25:51+00:00');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE calls (
	id INTEGER NOT NULL, 
	session_id INTEGER, 
	step INTEGER NOT NULL, 
	digest VARCHAR NOT NULL, 
	reply VARCHAR, 
	created VARCHAR NOT NULL, 
	server VARCHAR NOT NULL, 
	model VARCHAR NOT NULL, 
	prompt VARCHAR NOT NULL, 
	fault VARCHAR NOT NULL, 
	problems VARCHAR NOT NULL, 
	usable BOOLEAN NOT NULL, 
	cached BOOLEAN NOT NULL, 
	prompt_tokens INTEGER NOT NULL, 
	reply_tokens INTEGER NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(session_id) REFERENCES sessions (id)
);
CREATE TABLE checkpoints (
                thread_id TEXT NOT NULL,
                checkpoint_ns TEXT NOT NULL DEFAULT '',
                checkpoint_id TEXT NOT NULL,
                parent_checkpoint_id TEXT,
                type TEXT,
                checkpoint BLOB,
                metadata BLOB,
                PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
            );
CREATE TABLE judgements (
	id INTEGER NOT NULL, 
	session_id INTEGER, 
	step INTEGER NOT NULL, 
	digest VARCHAR NOT NULL, 
	verdict VARCHAR, 
	recording VARCHAR NOT NULL, 
	vehicle VARCHAR NOT NULL, 
	reasoning VARCHAR NOT NULL, 
	t_start FLOAT NOT NULL, 
	t_end FLOAT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(session_id) REFERENCES sessions (id)
);
CREATE TABLE libraries (
	id INTEGER NOT NULL, 
	session_id INTEGER NOT NULL, 
	parent_id INTEGER, 
	created VARCHAR NOT NULL, 
	reason VARCHAR NOT NULL, 
	settings JSON NOT NULL, 
	held_out JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(session_id) REFERENCES sessions (id), 
	FOREIGN KEY(parent_id) REFERENCES libraries (id)
);
INSERT INTO "libraries" VALUES(1,1,NULL,'2027-01-02T19:25:51+00:00','discovered in session 1','{"base": 0.0, "window": "pass", "smoothing": 1.0, "label": "label", "classes": ["AV", "HDV"], "simulated": false, "correlation": 1.0, "least_coverage": 0.5, "experience": {"mean(speed)": [2.213, 20.76], "std(accel)": [-0.4976, 1.182]}, "most_noise": 0.08581}','{"window": {"count": 12, "accuracy": 1.0, "balanced_accuracy": 1.0, "interval": [0.7497824652090839, 1.0], "precision": 1.0, "recall": 1.0, "specificity": 1.0, "f1": 1.0, "roc_auc": 1.0, "unknown": 0.0}, "vehicle": {"count": 12, "accuracy": 1.0, "balanced_accuracy": 1.0, "interval": [0.7497824652090839, 1.0], "precision": 1.0, "recall": 1.0, "specificity": 1.0, "f1": 1.0, "roc_auc": 1.0, "unknown": 0.0}, "left_out": 0, "tallies": [{"label": "AV", "vehicles": 2, "votes": 2.0, "squares": 2.0, "seconds": 10.0}, {"label": "HDV", "vehicles": 2, "votes": 0.0, "squares": 0.0, "seconds": 10.0}, {"label": "AV", "vehicles": 2, "votes": 2.0, "squares": 2.0, "seconds": 10.0}, {"label": "HDV", "vehicles": 2, "votes": 0.0, "squares": 0.0, "seconds": 10.0}, {"label": "AV", "vehicles": 2, "votes": 2.0, "squares": 2.0, "seconds": 10.0}, {"label": "HDV", "vehicles": 2, "votes": 0.0, "squares": 0.0, "seconds": 10.0}]}');
INSERT INTO "libraries" VALUES(2,1,1,'2027-01-02T19:25:51+00:00','edited R1: Rounded for the café''s memo','{"base": 0.0, "window": "pass", "smoothing": 1.0, "label": "label", "classes": ["AV", "HDV"], "simulated": false, "correlation": 1.0, "least_coverage": 0.5, "experience": {"mean(speed)": [2.213, 20.76], "std(jerk)": [-0.966, 2.171]}, "most_noise": 0.08581}','null');
INSERT INTO "libraries" VALUES(3,1,2,'2027-01-02T19:25:51+00:00','added R2','{"base": 0.05, "window": "pass", "smoothing": 1.0, "label": "label", "classes": ["AV", "HDV"], "simulated": false, "correlation": 1.0, "least_coverage": 0.5, "experience": {"mean(speed)": [2.213, 20.76], "std(jerk)": [-0.966, 2.171], "max(abs(accel))": [-1.299, 3.007]}, "most_noise": 0.08581}','null');
CREATE TABLE library_entries (
	library_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	fired FLOAT NOT NULL, 
	silent FLOAT NOT NULL, 
	PRIMARY KEY (library_id, position), 
	FOREIGN KEY(library_id) REFERENCES libraries (id), 
	FOREIGN KEY(version_id) REFERENCES rule_versions (id)
);
INSERT INTO "library_entries" VALUES(1,0,1,-2.68,2.68);
INSERT INTO "library_entries" VALUES(2,0,2,-2.68,2.68);
INSERT INTO "library_entries" VALUES(3,0,2,-2.36,2.36);
INSERT INTO "library_entries" VALUES(3,1,3,0.98,-0.77);
CREATE TABLE measurements (
	id INTEGER NOT NULL, 
	version_id INTEGER NOT NULL, 
	created VARCHAR NOT NULL, 
	data VARCHAR NOT NULL, 
	figures JSON NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(version_id) REFERENCES rule_versions (id)
);
INSERT INTO "measurements" VALUES(1,1,'2027-01-02T19:25:51+00:00','learning','{"figures": {"scores": {"count": 36, "accuracy": 1.0, "balanced_accuracy": 1.0, "interval": [0.9017659963290903, 1.0], "precision": 1.0, "recall": 1.0, "specificity": 1.0, "f1": 1.0, "roc_auc": 1.0, "unknown": 0.0}, "coverage": 1.0, "sites": {}, "typical": {"std(accel)": {"AV": 0.10936970473964075, "HDV": 0.4713619605267825}}}, "confidence": 1.0, "p_value": 1.0433224011067198e-36, "gain": 0.4562043795620439, "problems": []}');
INSERT INTO "measurements" VALUES(2,1,'2027-01-02T19:25:51+00:00','test','{"scores": {"count": 12, "accuracy": 1.0, "balanced_accuracy": 1.0, "interval": [0.7497824652090839, 1.0], "precision": 1.0, "recall": 1.0, "specificity": 1.0, "f1": 1.0, "roc_auc": 1.0, "unknown": 0.0}, "coverage": 1.0, "sites": {}, "typical": {"std(accel)": {"AV": 0.08619009850512468, "HDV": 0.44754705794429295}}}');
INSERT INTO "measurements" VALUES(3,2,'2027-01-02T19:25:51+00:00','learning','{"figures": {"scores": {"count": 36, "accuracy": 1.0, "balanced_accuracy": 1.0, "interval": [0.9017659963290903, 1.0], "precision": 1.0, "recall": 1.0, "specificity": 1.0, "f1": 1.0, "roc_auc": 1.0, "unknown": 0.0}, "coverage": 1.0, "sites": {}, "typical": {"std(jerk)": {"AV": 0.137829950101329, "HDV": 0.7828206225257208}}}, "confidence": 1.0, "p_value": 6.0155525829576634e-37, "gain": 0.4562043795620439, "problems": []}');
INSERT INTO "measurements" VALUES(4,3,'2027-01-02T19:25:51+00:00','learning','{"figures": {"scores": {"count": 25, "accuracy": 0.96, "balanced_accuracy": 0.9583333333333333, "interval": [0.8010598481623927, 1.0], "precision": 1.0, "recall": 0.9166666666666666, "specificity": 1.0, "f1": 0.9565217391304348, "roc_auc": 0.9583333333333334, "unknown": 0.0}, "coverage": 0.6944444444444444, "sites": {}, "typical": {"max(abs(accel))": {"AV": 0.3107725, "HDV": 1.106422}, "mean(speed)": {"AV": 11.887815344999998, "HDV": 12.011476869999997}}}, "confidence": 0.9583333333333333, "p_value": 5.884336142491393e-11, "gain": 0.012804151235604024, "problems": []}');
CREATE TABLE rule_versions (
	id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	parent_id INTEGER, 
	session_id INTEGER NOT NULL, 
	created VARCHAR NOT NULL, 
	condition VARCHAR NOT NULL, 
	favours VARCHAR NOT NULL, 
	origin VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	description VARCHAR NOT NULL, 
	reason VARCHAR NOT NULL, 
	fate VARCHAR NOT NULL, 
	context VARCHAR, 
	PRIMARY KEY (id), 
	UNIQUE (number, version), 
	FOREIGN KEY(parent_id) REFERENCES rule_versions (id), 
	FOREIGN KEY(session_id) REFERENCES sessions (id)
);
INSERT INTO "rule_versions" VALUES(1,1,1,NULL,1,'2027-01-02T19:25:51+00:00','std(accel) > 0.29','HDV','search','numerical','','proposed by the search in round 1','',NULL);
INSERT INTO "rule_versions" VALUES(2,1,2,1,1,'2027-01-02T19:25:51+00:00','std(jerk) > 0.4','HDV','person','numerical','','Rounded for the café''s memo','',NULL);
INSERT INTO "rule_versions" VALUES(3,2,1,NULL,1,'2027-01-02T19:25:51+00:00','max(abs(accel)) < 0.5','AV','person','numerical','Gentle at speed','added','','mean(speed) > 11');
CREATE TABLE sessions (
	id INTEGER NOT NULL, 
	created VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	status VARCHAR NOT NULL, 
	note VARCHAR NOT NULL, 
	fingerprint VARCHAR NOT NULL, 
	unit VARCHAR NOT NULL, 
	settings JSON NOT NULL, 
	source JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "sessions" VALUES(1,'2027-01-02T19:25:50+00:00','discovery','finished','reached the limit of 1 round','b7e4d950723a7857123b40625473e64cbd81c39cb4bfd97955075504f6f1ba49','recording','{"window": null, "label": "label", "test_share": 0.25, "seed": 0, "proposer": "search", "model": null, "server": null, "limits": {"rounds": 1, "calls": 40, "tokens": 500000}, "start": [], "measures": [], "simple": false, "kinds": ["numerical", "behavioural"], "verify": true}','{"paths": ["{FOLDER}/learned.parquet"], "columns": []}');
CREATE TABLE splits (
	id INTEGER NOT NULL, 
	session_id INTEGER NOT NULL, 
	role VARCHAR NOT NULL, 
	mark JSON NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(session_id) REFERENCES sessions (id)
);
INSERT INTO "splits" VALUES(1,1,'learn','{"recording": "run0-0", "vehicle": null, "anchors": [27857826020288, 38269218236110, 58528038550444, 134260505494298, 231700412666055, 248017620267759, 309125269496107, 314461833395774, 373674905607362, 382989886825640, 448666545632380, 483901467514343, 487124441757497, 509434522182732, 568120457983424, 616387584711964], "probes": [["car0", 5.0, 10.673725], ["car1", 5.0, 12.266869], ["car2", 5.0, 10.515881], ["car3", 5.0, 14.143091]]}');
INSERT INTO "splits" VALUES(2,1,'learn','{"recording": "run0-1", "vehicle": null, "anchors": [22901093862158, 71235018925953, 103614817805580, 114454893326780, 120943585813060, 151199366411679, 152278175020999, 187291626519491, 276502443480513, 305086878417399, 309870717053223, 315867700244581, 316069711684910, 329225710235113, 364043329987404, 371935694152472], "probes": [["car0", 5.0, 13.100741], ["car1", 5.0, 13.44441], ["car2", 5.0, 15.258732], ["car3", 5.0, 16.08728]]}');
INSERT INTO "splits" VALUES(3,1,'learn','{"recording": "run0-3", "vehicle": null, "anchors": [26674634666036, 60866934399582, 81771533081213, 141941103010422, 190233980226199, 202861517775664, 212033194358340, 349420403494878, 361480814912616, 460166442775809, 573426741560715, 594674517192723, 600848570821889, 611718349127834, 645532610806411, 651293922740731], "probes": [["car0", 5.0, 12.732641], ["car1", 5.0, 13.145021], ["car2", 5.0, 14.883471], ["car3", 5.0, 12.457431]]}');
INSERT INTO "splits" VALUES(4,1,'learn','{"recording": "run0-4", "vehicle": null, "anchors": [37445853568959, 100161502549310, 164493387391002, 190618121818143, 251903998171086, 347407561204780, 369548747499745, 393269098654941, 399759998206489, 402308192318224, 432617617236383, 440504061975091, 470106625575313, 482899049091641, 513940674859496, 566152390144056], "probes": [["car0", 5.0, 13.124648], ["car1", 5.0, 14.688872], ["car2", 5.0, 14.455772], ["car3", 5.0, 13.35038]]}');
INSERT INTO "splits" VALUES(5,1,'learn','{"recording": "run0-5", "vehicle": null, "anchors": [28513402808299, 49848266767962, 62370043843937, 70048227201926, 80775094612617, 95994374267273, 116093357620184, 131085323197105, 190502850123478, 240176374612231, 306767509669252, 330331840543262, 347128653373286, 359887530560002, 386005235575759, 429634886774335], "probes": [["car0", 5.0, 11.583902], ["car1", 5.0, 12.545844], ["car2", 5.0, 11.957867], ["car3", 5.0, 11.057902]]}');
INSERT INTO "splits" VALUES(6,1,'learn','{"recording": "run0-7", "vehicle": null, "anchors": [14992714476320, 65348888590508, 101897632406158, 117006562777569, 139499567263878, 208645882942622, 278498410496431, 283824200612114, 334618036914020, 351584249065136, 361788598880492, 372322624638709, 399901085485811, 423294137198616, 429049792417273, 475465800721426], "probes": [["car0", 5.0, 10.697014], ["car1", 5.0, 12.126939], ["car2", 5.0, 9.977741], ["car3", 5.0, 7.676746]]}');
INSERT INTO "splits" VALUES(7,1,'learn','{"recording": "run0-8", "vehicle": null, "anchors": [27614804361602, 69956156844183, 119593966539566, 131642868247401, 143453303197788, 176212817313466, 177426335397359, 183526375427496, 216213370266120, 220589345589527, 257532245076784, 268949639417492, 276507649247208, 309853148696258, 359076958038960, 364622766936713], "probes": [["car0", 5.0, 11.774345], ["car1", 5.0, 11.033186], ["car2", 5.0, 11.050524], ["car3", 5.0, 8.147319]]}');
INSERT INTO "splits" VALUES(8,1,'learn','{"recording": "run0-9", "vehicle": null, "anchors": [137418283249760, 142408110057227, 145684807208733, 187405988814730, 232494687275283, 286106955948357, 291684370922930, 313663170202647, 358614885492793, 362007055249971, 370447154276412, 375297830921256, 402327378727931, 426473679728592, 441825135743353, 508304723491365], "probes": [["car0", 5.0, 9.716909], ["car1", 5.0, 9.477825], ["car2", 5.0, 10.016907], ["car3", 5.0, 11.403422]]}');
INSERT INTO "splits" VALUES(9,1,'learn','{"recording": "run0-11", "vehicle": null, "anchors": [38793177568202, 78504481869511, 120742283911541, 219635902596574, 244457532521525, 296226765475159, 362555835459189, 478154788160645, 483007065353333, 519773793221547, 530904155110236, 586727157446565, 595318575955178, 628624803611306, 644950855287327, 647469531616321], "probes": [["car0", 5.0, 11.985681], ["car1", 5.0, 12.608832], ["car2", 5.0, 12.72603], ["car3", 5.0, 10.892639]]}');
INSERT INTO "splits" VALUES(10,1,'test','{"recording": "run0-2", "vehicle": null, "anchors": [5089052624336, 55720446656099, 79186608742892, 84902323506061, 92405162742972, 96220108524016, 114614753134510, 117352977209921, 139505274650949, 151565974645344, 183495929477097, 286946050000601, 434421795571342, 445241473220576, 470980513381842, 481760273404528], "probes": [["car0", 5.0, 12.626079], ["car1", 5.0, 15.050662], ["car2", 5.0, 14.172214], ["car3", 5.0, 13.279166]]}');
INSERT INTO "splits" VALUES(11,1,'test','{"recording": "run0-6", "vehicle": null, "anchors": [36767701270205, 66150999692522, 99368066770411, 127833935077599, 134864275067630, 155660240051933, 181297384282061, 193156209989811, 265245532321604, 278493063236343, 290729162378826, 320492940454074, 365012316974440, 371116166213632, 399389800912329, 404975015385952], "probes": [["car0", 5.0, 11.802986], ["car1", 5.0, 9.388865], ["car2", 5.0, 9.936431], ["car3", 5.0, 9.635259]]}');
INSERT INTO "splits" VALUES(12,1,'test','{"recording": "run0-10", "vehicle": null, "anchors": [19752279304549, 20920738283830, 49973141248616, 57446212941604, 78353050354541, 83199987404192, 108930133631089, 116938330289505, 159402865572865, 162664582557947, 184263316031501, 203889772338615, 246147100114644, 269274846486863, 301896976294178, 348739463126920], "probes": [["car0", 5.0, 8.481867], ["car1", 5.0, 8.630767], ["car2", 5.0, 7.018613], ["car3", 5.0, 7.779154]]}');
CREATE TABLE steps (
	session_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	node VARCHAR NOT NULL, 
	log JSON NOT NULL, 
	PRIMARY KEY (session_id, step), 
	FOREIGN KEY(session_id) REFERENCES sessions (id)
);
INSERT INTO "steps" VALUES(1,0,'discover','["Round 1: the search proposed 1 rule"]');
INSERT INTO "steps" VALUES(1,1,'verify','["kept  std(accel) > 0.29 -> HDV"]');
INSERT INTO "steps" VALUES(1,2,'judge','["Stopped: reached the limit of 1 round"]');
CREATE TABLE writes (
                thread_id TEXT NOT NULL,
                checkpoint_ns TEXT NOT NULL DEFAULT '',
                checkpoint_id TEXT NOT NULL,
                task_id TEXT NOT NULL,
                task_path TEXT NOT NULL DEFAULT '',
                idx INTEGER NOT NULL,
                channel TEXT NOT NULL,
                type TEXT,
                value BLOB,
                PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
            );
CREATE INDEX ix_splits_session_id ON splits (session_id);
CREATE INDEX ix_measurements_version_id ON measurements (version_id);
CREATE TRIGGER splits_no_update BEFORE UPDATE ON splits BEGIN SELECT RAISE(ABORT, 'splits is append-only'); END;
CREATE TRIGGER splits_no_delete BEFORE DELETE ON splits BEGIN SELECT RAISE(ABORT, 'splits is append-only'); END;
CREATE TRIGGER rule_versions_no_update BEFORE UPDATE ON rule_versions BEGIN SELECT RAISE(ABORT, 'rule_versions is append-only'); END;
CREATE TRIGGER rule_versions_no_delete BEFORE DELETE ON rule_versions BEGIN SELECT RAISE(ABORT, 'rule_versions is append-only'); END;
CREATE TRIGGER libraries_no_update BEFORE UPDATE ON libraries BEGIN SELECT RAISE(ABORT, 'libraries is append-only'); END;
CREATE TRIGGER libraries_no_delete BEFORE DELETE ON libraries BEGIN SELECT RAISE(ABORT, 'libraries is append-only'); END;
CREATE TRIGGER library_entries_no_update BEFORE UPDATE ON library_entries BEGIN SELECT RAISE(ABORT, 'library_entries is append-only'); END;
CREATE TRIGGER library_entries_no_delete BEFORE DELETE ON library_entries BEGIN SELECT RAISE(ABORT, 'library_entries is append-only'); END;
CREATE TRIGGER measurements_no_update BEFORE UPDATE ON measurements BEGIN SELECT RAISE(ABORT, 'measurements is append-only'); END;
CREATE TRIGGER measurements_no_delete BEFORE DELETE ON measurements BEGIN SELECT RAISE(ABORT, 'measurements is append-only'); END;
CREATE TRIGGER activations_no_update BEFORE UPDATE ON activations BEGIN SELECT RAISE(ABORT, 'activations is append-only'); END;
CREATE TRIGGER activations_no_delete BEFORE DELETE ON activations BEGIN SELECT RAISE(ABORT, 'activations is append-only'); END;
CREATE INDEX ix_calls_session_id ON calls (session_id);
CREATE INDEX ix_calls_digest ON calls (digest);
CREATE INDEX ix_judgements_session_id ON judgements (session_id);
CREATE INDEX ix_judgements_digest ON judgements (digest);
COMMIT;

-- A history as version 1 of the schema wrote it. Never edit this: every release must open it.
BEGIN TRANSACTION;
CREATE TABLE bookmarks (
    topic TEXT, partition INTEGER, offset INTEGER NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (topic, partition)
) WITHOUT ROWID;
INSERT INTO "bookmarks" VALUES('stridula.detections',2,41,12345);
INSERT INTO "bookmarks" VALUES('stridula.memberships',2,59,6789);
CREATE TABLE clips (
    sound INTEGER PRIMARY KEY REFERENCES sounds,
    file TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    start_s REAL NOT NULL           -- the file's first sample, on the clock of the sound's start_s
);
INSERT INTO "clips" VALUES(2,'2.wav',6,8.0);
CREATE TABLE labels (name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO "labels" VALUES('Field cricket');
INSERT INTO "labels" VALUES('Grillon d’Italie');
INSERT INTO "labels" VALUES('Mole cricket');
INSERT INTO "labels" VALUES('Tree cricket');
CREATE TABLE listening (
    station TEXT, end_ms INTEGER, start_ms INTEGER NOT NULL, PRIMARY KEY (station, end_ms)
) WITHOUT ROWID;
INSERT INTO "listening" VALUES('pond',1780347660000,1780347600000);
CREATE TABLE sounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,       -- the worker's id, which is equal for repeats
    station TEXT NOT NULL,
    start_ms INTEGER NOT NULL,
    end_ms INTEGER NOT NULL,
    timed INTEGER NOT NULL,         -- 0: the recording has no clock, so these are times of arrival
    predicted TEXT NOT NULL,        -- the model's label
    confidence REAL NOT NULL,
    continues INTEGER NOT NULL,
    label TEXT NOT NULL,            -- the reviewer's label, or until then the model's
    kind TEXT NOT NULL,             -- detection, unknown or background, according to the label
    reviewed INTEGER NOT NULL DEFAULT 0,
    encounter INTEGER,              -- the first sound of the same bout; NULL on that sound itself
    message BLOB NOT NULL           -- the detection as JSON, compressed with zlib
);
INSERT INTO "sounds" VALUES(1,'first','pond',1780347603000,1780347605000,1,'Field cricket',0.9,0,'Field cricket','detection',0,NULL,X'78018551516AC3300CBDCAD0B7179C8466AB0FB013F46B3FC5B36562EAD8C1560623E4EE534C29840E06C6587AD2F3D3D30ADF988B4F11542B604A160328202C0402BCE5B7F3B9068532EA8913738A96C1BC704FBD0514D299AE05542F00A3DD5FA77B966B3AD90DAF924F7BE95A25A592FD271370E19FE0690783FEAA4A3E3C06FB62B23737DC2599149DB7180D8292CDB926C8C705F94BA7434101734ECE07C65728331ACA0BAB5EE1C8C4CDEF022E19F141CEA96EE3B9C61F1A6BC7116D1BB9314C38CD41D3FFF46FCFF4FD81FE49D0B0F39B7189371E66054AB337EC101BEFED12747387784276DB535D1A1B5E17744DCE1576480DBB77851EF179DB7E0147749A9B');
INSERT INTO "sounds" VALUES(2,'second','pond',1780347610000,1780347612000,1,'Field cricket',0.9,0,'Grillon d’Italie','detection',1,1,X'7801854E5D8AC23010BECA32CF51D208BAF6007B029F7C91984C3198A6653215A4E4EE4EAB084561218499EF6FBE116E48397409EA4A41DB798C500363665010BCCC195D97BC6C99096D2B48FFDC6910134CFFC459E2539610AD00939F47F3C24565B4D9AEB4BCEA60AA5A6BD11DC526CAAFA499C868CF7399BF80D1FF380AEE8A532BA9D3048FC921D47ABD9F010E694039DFD89851414F5D13A2F023E41E1DD320BD47582689F957C18110DFE10299A2802E77BECC8E255BAD75119AB1EDA3E5FFE3779FF19B45FC47A16D29E50182677DF4');
CREATE TABLE stations (name TEXT PRIMARY KEY, heard_ms INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO "stations" VALUES('pond',1780347661000);
CREATE TABLE wanted (label TEXT, sound INTEGER, PRIMARY KEY (label, sound)) WITHOUT ROWID;
INSERT INTO "wanted" VALUES('Field cricket',1);
CREATE INDEX by_kind ON sounds (kind, start_ms, id, reviewed);
CREATE INDEX by_label ON sounds (label, kind, start_ms, id, reviewed);
CREATE INDEX by_station ON sounds (station, kind, start_ms, id, reviewed, label);
CREATE INDEX by_station_label ON sounds (station, label, kind, start_ms, id, reviewed);
CREATE INDEX by_review ON sounds (start_ms, id) WHERE reviewed = 1;
CREATE INDEX by_end ON listening (end_ms, start_ms);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('sounds',2);
COMMIT;
PRAGMA user_version = 1;

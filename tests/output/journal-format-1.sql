PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "notes" VALUES('labelled','["train"]');
INSERT INTO "notes" VALUES('settings','{"RECIPE": [["horizontal_flip", 0.5, {}, null], ["brightness_contrast", 0.5, {"brightness": [-0.05, 0.05], "contrast": [-0.05, 0.05]}, null], ["affine", 0.7, {"scale": [0.8, 1.2], "rotate": [-25.0, 25.0], "shift": [-0.1, 0.1]}, null], ["fog", 0.2, {"strength": [0.0, 0.3]}, null], ["shadow", 0.2, {"count": [1.0, 2.0], "darkness": [0.5, 0.5]}, null], ["motion_blur", 0.2, {"length": [3.0, 5.0]}, null], ["hue_saturation_value", 0.3, {"hue": [-8.0, 8.0], "saturation": [-8.0, 8.0], "value": [-8.0, 8.0]}, null]], "SEED": 0, "JPEG_QUALITY": 95, "MAX_SIZE": null, "BOX_OUTLINE": "squircle", "MIN_VISIBLE": 0.1, "MIN_BOX_PIXELS": 2, "LABEL_KIND": "auto", "KPT_SHAPE": [], "FLIP_IDX": []}');
CREATE TABLE sources (name TEXT NOT NULL, folder TEXT NOT NULL, stem TEXT NOT NULL, side TEXT NOT NULL, family TEXT NOT NULL, repeat REAL NOT NULL, state TEXT NOT NULL, stamp INTEGER NOT NULL, digest TEXT NOT NULL, settings TEXT NOT NULL, copies INTEGER NOT NULL, pairs TEXT NOT NULL, classes TEXT NOT NULL, cause TEXT NOT NULL, PRIMARY KEY (name));
INSERT INTO "sources" VALUES('a.bmp','','a','','',0.0,'done',-770854348367967896,'37b8650d680ccd41/df78b46ed5829198','a0ccd211b2da',1,'[[1,1,822,38],[1,1,698,38]]','{"0":[1,2]}','');
COMMIT;

BEGIN TRANSACTION;
CREATE TABLE toolsift_catalogs (
	name TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "toolsift_catalogs" VALUES('default',2);
INSERT INTO "toolsift_catalogs" VALUES('zoo',5);
CREATE TABLE toolsift_items (
	catalog TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (catalog, kind, "key")
);
INSERT INTO "toolsift_items" VALUES('default','tool','423ecf5dcf07ccf2894b5a6734440619',1,'{"source": "", "definition": {"name": "get_whale", "description": "Look up the whale.", "parameters": {"type": "object", "properties": {}}, "requires": ["money/get_invoice"]}}');
INSERT INTO "toolsift_items" VALUES('default','example','7121761ea9bcc5f51ae6f6b3cd10b221',1,'{"source": "tools-home", "tool": "get_weather", "query": "do I need a brolly?"}');
INSERT INTO "toolsift_items" VALUES('default','example','becbca7f663e4b13cfdd25859ad7efea',2,'{"source": "money", "tool": "get_invoice", "query": "what do we owe Acme?"}');
INSERT INTO "toolsift_items" VALUES('default','example','72b8b53c0db97ea2417e8e6f44a439f2',3,'{"source": "office-home", "tool": "get_printer", "query": "it is out of toner"}');
INSERT INTO "toolsift_items" VALUES('default','example','4465cf90b89d4d375026e8f5df185108',4,'{"source": "api.json", "tool": "get_flight", "query": "\u660e\u5929\u53bb\u4e0a\u6d77\u7684\u822a\u73ed"}');
INSERT INTO "toolsift_items" VALUES('default','example','daac102568c9556539c14f088c5bb3cb',5,'{"source": "api.yaml", "tool": "get_taxi", "query": "a ride to the station"}');
INSERT INTO "toolsift_items" VALUES('default','example','5c0bc209a417b7debb33953614f9e20a',6,'{"source": "", "tool": "get_whale", "query": "thar she blows"}');
INSERT INTO "toolsift_items" VALUES('zoo','tool','c5cf8d3924581d5d453230b0542d049d',1,'{"source": "gemini", "definition": {"functionDeclarations": [{"name": "get_dinosaur", "description": "Look up the dinosaur.", "parameters": {"type": "OBJECT"}}]}}');
INSERT INTO "toolsift_items" VALUES('zoo','tool','43f72cb6f3f92b5ed0107bdee1759975',2,'{"source": "api", "definition": {"name": "get_volcano", "description": "Look up the volcano.", "parameters": {"type": "object", "properties": {}}, "annotations": {"readOnlyHint": true}, "tags": [], "examples": [], "requires": []}, "format": "openapi"}');
INSERT INTO "toolsift_items" VALUES('zoo','example','a27c96b3da1848125c177362a4f3a8b3',1,'{"source": "api", "tool": "get_volcano", "query": "is Etna erupting?"}');
CREATE TABLE toolsift_meta (
	version INTEGER NOT NULL, 
	revision BIGINT NOT NULL
);
INSERT INTO "toolsift_meta" VALUES(1,5);
CREATE TABLE toolsift_vectors (
	"key" BLOB NOT NULL, 
	value BLOB NOT NULL, 
	PRIMARY KEY ("key")
);
COMMIT;

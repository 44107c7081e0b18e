"""A placement webhook and an action webhook. Run: python3 webhook.py PORT"""
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def place(request):
    """Keep the apps off the cluster that the intent names."""
    return {"apps": [{"name": app["name"], "clusters": [c for c in app["clusters"] if c != request["intent"]]}
                     for app in request["apps"]]}


def act(request):
    """Label each object with the team that the intent names, and refuse bare pods."""
    for target in request["targets"]:
        for manifest in (o["manifest"] for o in target["objects"]):
            meta = manifest["metadata"]
            if manifest["kind"] == "Pod":
                return {"refusal": f"{meta['name']} is a bare pod: use a Deployment"}
            meta["labels"] = {**(meta.get("labels") or {}), "team": request["intent"]}
    return {"targets": request["targets"]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kind, answer = {"PlacementRequest": ("PlacementReply", place), "ActionRequest": ("ActionReply", act)}[request["kind"]]
        reply = json.dumps({"apiVersion": "webhook.emco/v1", "kind": kind, **answer(request)})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply.encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

"""Makes every call of the stock compreface-sdk, and checks each answer.

Usage: compreface_calls.py URL TOKEN PHOTO PHOTO PHOTO OTHER. Three photos are of one person.
"""

import base64
import sys
import uuid
from pathlib import Path

import requests
from compreface import CompreFace

url, key, first, second, probe, other = sys.argv[1:]
domain, _, port = url.rpartition(":")
server = CompreFace(domain, port)
recognition = server.init_face_recognition(key)
subjects, faces = recognition.get_subjects(), recognition.get_face_collection()
options = {"limit": 0, "det_prob_threshold": 0.8, "face_plugins": "calculator,landmarks", "status": True}

assert subjects.add("Ann Lee") == {"subject": "Ann Lee"}
assert subjects.add("Ann Lee")["code"] == 43
added = faces.add(first, "Ann Lee", {"det_prob_threshold": 0.8})
assert added["subject"] == "Ann Lee" and uuid.UUID(added["image_id"])
again = faces.add(Path(second).read_bytes(), "Ann Lee")
assert faces.list()["faces"] == [added, again] and faces.list()["total_elements"] == 2

answer = recognition.recognize(probe, options | {"prediction_count": 3})
[face] = answer["result"]
[subject] = face["subjects"]
assert subject["subject"] == "Ann Lee" and 0.95 <= subject["similarity"] <= 1
assert len(face["landmarks"]) == 5 and face["embedding"] and answer["plugins_versions"]
assert face["box"]["x_min"] < face["landmarks"][0][0] < face["box"]["x_max"]
assert recognition.recognize(other)["result"][0]["subjects"] == []
assert server.init_face_detection(key).detect(probe, options)["result"][0]["box"] == face["box"]

assert faces.verify(probe, added["image_id"], options)["result"][0]["similarity"] >= 0.95
assert faces.verify(other, added["image_id"])["result"][0]["similarity"] < 0.5
verification = server.init_face_verification(key)
[pair] = verification.verify(probe, first, options)["result"]
assert pair["source_image_face"]["box"] == face["box"] and pair["face_matches"][0]["similarity"] >= 0.95
assert verification.verify(other, first)["result"][0]["face_matches"][0]["similarity"] < 0.5

# The SDK lacks these three, which CompreFace's manual has.
root, headers = f"{url}/api/v1/recognition", {"x-api-key": key}
encoded = {"file": base64.b64encode(Path(probe).read_bytes()).decode()}
assert requests.post(f"{root}/recognize", json=encoded, headers=headers).json()["result"][0]["subjects"]
assert requests.get(f"{root}/faces?page=1&size=1", headers=headers).json()["faces"] == [again]
assert requests.post(f"{root}/faces/delete", json=[again["image_id"], "0"], headers=headers).json() == [again]

faces.add(other, "Bo")
assert subjects.update("Ann Lee", "Ann") == {"updated": True}
assert subjects.add("Annie") and subjects.update("Ann", "Annie") == {"updated": True}
assert subjects.list() == {"subjects": ["Annie", "Bo"]}
assert faces.delete(added["image_id"]) == added | {"subject": "Annie"}
assert faces.delete(added["image_id"])["code"] == 44
assert faces.delete_all("Bo") == {"deleted": 1}
assert subjects.delete("Bo") == {"subject": "Bo"} and subjects.delete("Bo")["code"] == 42
assert subjects.delete_all() == {"deleted": 1} and subjects.list() == {"subjects": []}
print("passed")

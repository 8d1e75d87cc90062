"""Run a ready-made peer on photos or a video: run_ready.py PEER MODEL_FILE OUT.json PATH...

"yunet" gives the boxes of faces from about 40 pixels, "mediapipe" each face's 478 points (it computes the 52 action
scores too), and "mediapipe-video" the same for each frame. Times are processor seconds, with decoding for video only.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np

cv2.setNumThreads(1)
peer, model, out, *paths = sys.argv[1:]

if peer == "yunet":
    detector = cv2.FaceDetectorYN.create(model, "", (320, 320), 0.7)

    def find(bgr, index):
        half = cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        detector.setInputSize(half.shape[1::-1])
        rows = detector.detect(half)[1]
        return [] if rows is None else 2 * np.c_[rows[:, :2], rows[:, :2] + rows[:, 2:4]]
else:
    import mediapipe
    from mediapipe.tasks.python import BaseOptions, vision

    mode = vision.RunningMode.VIDEO if peer.endswith("video") else vision.RunningMode.IMAGE
    options = vision.FaceLandmarkerOptions(BaseOptions(model), running_mode=mode, output_face_blendshapes=True)
    landmarker = vision.FaceLandmarker.create_from_options(options)

    def find(bgr, index):
        image = mediapipe.Image(mediapipe.ImageFormat.SRGB, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
        result = landmarker.detect_for_video(image, 33 * index) if peer.endswith("video") else landmarker.detect(image)
        return [np.array([(p.x, p.y) for p in face]) * bgr.shape[1::-1] - 0.5 for face in result.face_landmarks]


video = cv2.VideoCapture(paths[0]) if peer.endswith("video") else None
found, seconds = [], []
for index in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)) if video else len(paths)):
    photo = None if video else cv2.imread(paths[index])
    start = time.process_time()
    faces = find(video.read()[1] if video else photo, index)
    seconds.append(time.process_time() - start)
    found.append(np.array(faces, float).round(2).tolist())
with Path(out).open("w") as file:
    json.dump({"found": found, "seconds": seconds}, file)

# HDFF's sets. Its authors' 70:30 split is not published, so CASIA v2 is scored whole.
sets: [casia2, faceforensics]

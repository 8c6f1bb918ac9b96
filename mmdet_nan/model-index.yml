Collections:
  - Name: NAN
    Paper:
      Title: "Training with Noise Adversarial Network: A Generalization Method for Object Detection on Sonar Image"
Models:
  - Name: faster_rcnn_sonar_robust
    In Collection: NAN
    Config: configs/faster_rcnn_sonar_robust.py
  - Name: faster_rcnn_r18_sonar_robust
    In Collection: NAN
    Config: configs/faster_rcnn_r18_sonar_robust.py
  - Name: faster_rcnn_r18_nan_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_r18_nan_sonar.py
  - Name: faster_rcnn_r18_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_r18_sonar.py
  - Name: faster_rcnn_r50_nan_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_r50_nan_sonar.py
  - Name: faster_rcnn_r50_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_r50_sonar.py
  - Name: faster_rcnn_r101_nan_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_r101_nan_sonar.py
  - Name: faster_rcnn_r101_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_r101_sonar.py
  - Name: faster_rcnn_vgg16_nan_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_vgg16_nan_sonar.py
  - Name: faster_rcnn_vgg16_sonar
    In Collection: NAN
    Config: configs/faster_rcnn_vgg16_sonar.py

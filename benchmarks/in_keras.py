"""Exports a recurrent Keras model with tf2onnx. `control_flow.py` runs this in an environment of its own."""

import json
import sys

import keras
import tensorflow as tf
import tf2onnx

STEPS, FEATURES = 12, 16

model = keras.Sequential(
    [
        keras.Input((STEPS, FEATURES), batch_size=1),
        keras.layers.GRU(32, return_sequences=True),
        keras.layers.Bidirectional(keras.layers.LSTM(24, return_sequences=True)),
        keras.layers.SimpleRNN(20),
        keras.layers.Dense(10),
    ]
)
signature = [tf.TensorSpec((1, STEPS, FEATURES), tf.float32, name="x")]
tf2onnx.convert.from_function(tf.function(model), signature, opset=17, output_path=sys.argv[1])
print(json.dumps([1, STEPS, FEATURES]))

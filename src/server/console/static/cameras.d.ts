// The messages and methods of the cameras that the daemon runs. types.d.ts has the conventions.

/** In a request, a setting that is left out stays as it is. */
interface CameraSettings {
  source?: string;
  user?: string;
  password?: string;
  gallery?: string;
  paused?: boolean;
  rotation?: number;
  minFace?: number;
  zones?: { boxes: Box[] };
  ignore?: { boxes: Box[] };
  liveness?: LivenessRule | "LIVENESS_RULE_UNSPECIFIED";
  host?: string;
  rtspTransport?: string;
  videoSize?: string;
  pixelAspect?: string;
  snapshotRate?: number;
  trustCertificate?: string;
  pinCertificate?: string;
}

interface ManagedCamera {
  id: string;
  address: string;
  settings: CameraSettings;
}

type CameraChange = { id: string; settings: CameraSettings };

interface Methods {
  "CameraService/AddCamera": [CameraChange, { camera: ManagedCamera }];
  "CameraService/ListManagedCameras": [object, { cameras: ManagedCamera[] }];
  "CameraService/UpdateCamera": [CameraChange, { camera: ManagedCamera }];
  "CameraService/RemoveCamera": [{ id: string }, object];
  "CameraService/TestCamera": [
    CameraChange,
    { jpeg: string; width: number; height: number; problem: string },
  ];
}

// The parts of proto/rlrc/v1 that the console uses, as JSON: 64-bit numbers and bytes are strings.

type Child = Node | string | false | null | undefined;

/** What a page is given. `signal` aborts when the page is left. */
interface View {
  gallery: string;
  canEdit: boolean;
  params: URLSearchParams;
  signal: AbortSignal;
}

interface Session {
  secret: string;
  token: { name: string; role: "ROLE_VIEWER" | "ROLE_ADMIN" };
}

interface Gallery {
  name: string;
  subjectCount: string;
  needsRefit: boolean;
  subjectsToUpgrade: string;
}

interface GalleryList {
  galleries: Gallery[];
  fallbackNetwork: boolean;
  fallbackDetector: boolean;
}

interface Subject {
  id: string;
  externalId: string;
  name: string;
  sampleCount: number;
  createTime: string;
}

interface Sample {
  id: string;
  quality: number;
  createTime: string;
  crop: string;
  fitsBetter: string;
}

interface Correction {
  id: string;
  createTime: string;
  crop: string;
  samplesSetAside: number;
}

interface Candidate {
  subjectId: string;
  subject: string;
  score: number;
}

type Liveness = `LIVENESS_${"UNSPECIFIED" | "REAL" | "SPOOF" | "UNSURE"}`;
type LivenessRule = `LIVENESS_RULE_${"OFF" | "REJECT" | "REQUIRE"}`;

interface Face {
  box: { x: number; y: number; width: number; height: number };
  quality: number;
  state: "FACE_STATE_PENDING" | "FACE_STATE_KNOWN" | "FACE_STATE_UNKNOWN";
  subject: string;
  liveness: Liveness;
  candidates: Candidate[];
}

/** The faces of a picture, and the size in whose pixels their boxes are. */
interface Scene {
  width: number;
  height: number;
  faces: Face[];
}

interface Camera {
  id: string;
  connected: boolean;
  liveness: LivenessRule;
  frameRate: number;
  latencySeconds: number;
  framesDropped: string;
  lastFrameAgeSeconds: number;
  preview?: Scene & { jpeg: string };
}

interface CameraEvent {
  kind: `EVENT_KIND_${"APPEARED" | "IDENTIFIED" | "UNKNOWN" | "CORRECTED" | "SPOOF" | "LEFT" | "CAMERA_CONNECTED" | "CAMERA_DISCONNECTED"}`;
  time: string;
  camera: string;
  subject: string;
  previousSubject: string;
  picturedSubject: string;
}

interface Sighting {
  id: string;
  liveness: Liveness;
  camera: string;
  time: string;
  quality: number;
  crop: string;
}

interface SightingGroup {
  subject: string;
  sightings: Sighting[];
}

interface Verdict {
  outcome: string;
  message: string;
}

interface EnrollOptions {
  face?: "FACE_CHOICE_CENTER" | "FACE_CHOICE_LARGEST";
  force?: boolean;
}

type InGallery = { gallery: string };
type OfSubject = InGallery & { subject: string; subjectId?: string };
type Paged = { pageSize?: number; pageToken?: string };
type Photo = { encoded: string };
type Enrolled = { subject?: Subject; verdicts: Verdict[] };

/** Each method's request and response. */
interface Methods {
  "AccessService/CreateSession": [object, Session];
  "AccessService/DeleteSession": [object, object];
  "EventsService/ListCameras": [InGallery & { previews: string[] }, { cameras: Camera[] }];
  "EventsService/WatchEvents": [
    InGallery & { cursor: string },
    { event?: CameraEvent; cursor: string; missed: boolean },
  ];
  "GalleryService/ListGalleries": [object, GalleryList];
  "GalleryService/CreateSubject": [OfSubject, { subject: Subject }];
  "GalleryService/GetSubject": [OfSubject, { subject: Subject }];
  "GalleryService/ListSubjects": [
    InGallery & Paged & { query: string },
    { subjects: Subject[]; nextPageToken: string; totalSize: string },
  ];
  "GalleryService/RenameSubject": [OfSubject & { newName: string }, { subject: Subject }];
  "GalleryService/DeleteSubject": [OfSubject, object];
  "GalleryService/Enroll": [OfSubject & EnrollOptions & { images: Photo[] }, Enrolled];
  "GalleryService/ListSamples": [
    InGallery & Partial<OfSubject> & Paged & { crops: boolean; check?: boolean },
    { samples: Sample[]; nextPageToken: string },
  ];
  "GalleryService/DeleteSample": [OfSubject & { sampleId: string }, object];
  "GalleryService/ListCorrections": [
    OfSubject & Paged & { crops: boolean },
    { corrections: Correction[]; nextPageToken: string },
  ];
  "GalleryService/UndoCorrection": [OfSubject & { correctionId: string }, object];
  "RecognitionService/Identify": [
    InGallery & { image: Photo; liveness: LivenessRule },
    Scene & { threshold: number },
  ];
  "SightingsService/ListSightings": [
    InGallery & { crops?: boolean; sightingIds?: string[] },
    { groups: SightingGroup[]; enabled: boolean },
  ];
  "SightingsService/EnrollSightings": [OfSubject & { sightingIds: string[]; force: boolean }, Enrolled];
  "SightingsService/RejectSighting": [OfSubject & { sightingId: string }, object];
}
